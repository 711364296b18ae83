# Rscript main.R PACKAGE REQUEST ANSWER SCRIPT...
# Fits one model with the package, by the scripts' answer(), and writes the result as JSON.

package <- commandArgs(trailingOnly = TRUE)[1]
paths <- commandArgs(trailingOnly = TRUE)[-1]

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

run <- function() {
  loaded <- tryCatch(library(package, character.only = TRUE), error = identity)
  if (inherits(loaded, "error")) return(list(missing = conditionMessage(loaded)))
  for (script in paths[-(1:2)]) source(script)
  c(list(version = as.character(packageVersion(package))), answer(read_request(paths[1])))
}

result <- tryCatch(run(), error = function(e) list(error = conditionMessage(e)))
writeLines(as_json(result), paths[2])
