# Rscript designs_only.R FOLDER REQUESTS RESULTS.json
# Writes the checksums of the design that lme4 builds for each request, without optimising.
suppressMessages(library(lme4))
paths <- commandArgs(trailingOnly = TRUE)
for (script in c("request.R", "attempt.R", "fit.R", "describe.R")) {
  source(file.path(paths[1], script))
}
results <- lapply(read_request(paths[2]), function(request) {
  built <- attempt({
    setting <- build_setting(request)
    if (!request$is_mixed) fit_unmixed(setting, request)
    else if (setting$is_linear) linear_at(setting, request, NULL)
    else fit_mixed(setting, request, nAGQ = 0L)
  })
  if (is.null(built$model)) return(list(error = built$messages))
  describe_design(built$model, request$family)
})
jsonlite::write_json(results, paths[3], auto_unbox = TRUE, digits = I(17))
