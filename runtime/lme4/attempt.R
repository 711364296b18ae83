# Returns the model, or NULL if it fails, with every message and warning on the way.
attempt <- function(fitting) {
  messages <- character()
  keep <- function(condition) messages <<- union(messages, trimws(conditionMessage(condition)))
  model <- tryCatch(
    withCallingHandlers(fitting, warning = keep, message = keep),
    error = function(e) { keep(e); NULL }
  )
  if (inherits(model, "merMod") && anyNA(c(logLik(model), sigma(model), fixef(model)))) {
    return(list(messages = "its estimates became NaN"))
  }
  list(model = model, messages = messages)
}
