# Rscript lme4.R REQUEST ANSWER request.R fit.R describe.R
# Fits one model with lme4 and writes the estimates, and checksums of its design, as JSON.

paths <- commandArgs(trailingOnly = TRUE)

as_json <- function(x) {
  if (is.null(x)) return("null")
  if (is.list(x)) {
    items <- vapply(x, as_json, "")
    if (is.null(names(x))) return(paste0("[", paste(items, collapse = ","), "]"))
    return(paste0("{", paste0('"', names(x), '":', items, collapse = ","), "}"))
  }
  if (is.character(x)) {
    codes <- utf8ToInt(iconv(enc2utf8(x), "UTF-8", "UTF-8", sub = "?"))
    return(paste0('"', paste(sprintf("\\u%04x", pmin(codes, 0xfffdL)), collapse = ""), '"'))
  }
  if (is.logical(x) && !is.na(x)) tolower(x) else if (is.finite(x)) sprintf("%.17g", x) else "null"
}
as_list <- function(x) as.list(unname(x))

answer <- function() {
  loaded <- tryCatch(library(lme4), error = identity)
  if (inherits(loaded, "error")) return(list(missing = conditionMessage(loaded)))
  for (script in paths[-(1:2)]) source(script)
  request <- read_request(paths[1])
  fits <- fit_all(build_setting(request), request)
  if (is.null(fits$default$model)) stop(tail(fits$default$messages, 1))
  design <- describe_design(fits$default$model, request$family)
  models <- intersect(c("default", "refit", "quadrature"), names(fits))
  fits[models] <- lapply(fits[models], describe_fit, request$family)
  c(list(version = as.character(packageVersion("lme4")), design = design), fits)
}

result <- tryCatch(answer(), error = function(e) list(error = conditionMessage(e)))
writeLines(as_json(result), paths[2])
