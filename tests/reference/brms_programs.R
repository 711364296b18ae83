# Rscript brms_programs.R MODELS DATA ANSWER
# Writes the Stan program and data that brms generates for each model. Nothing is compiled.

suppressMessages(library(brms))
paths <- commandArgs(trailingOnly = TRUE)
table <- read.csv(paths[2])
evaluate <- function(text) eval(str2lang(text))

generate <- function(model) {
  fit <- brm(
    evaluate(model$formula), table, evaluate(model$family), evaluate(model$priors), empty = TRUE
  )
  data <- unclass(standata(fit))
  list(
    code = unclass(stancode(fit)),
    data = lapply(data, function(x) if (is.null(dim(x)) && length(x) == 1) jsonlite::unbox(x) else x),
    columns = lapply(Filter(is.matrix, data), colnames),
    effects = as.data.frame(fit$ranef)[c("id", "group", "dpar", "coef")]
  )
}

answer <- lapply(jsonlite::read_json(paths[1]), function(model) {
  tryCatch(suppressWarnings(generate(model)), error = function(e) list(error = conditionMessage(e)))
})
jsonlite::write_json(answer, paths[3], digits = NA)
