# Fits a model with glmmTMB, from ready-made columns that get the names v1, v2, ...

PARTS <- c(cond = "", zi = "zi", disp = "disp")  # These end the names of glmmTMB's parameters.
beta_of <- function(part) paste0("beta", PARTS[[part]])
# A standard error of this many posterior sds shows an estimate on its way to infinity.
ADRIFT <- 5

glmmtmb_arguments <- function(request) {
  table <- data.frame(y = request$y)
  if (!is.null(request$trials)) table$y <- cbind(request$y, request$trials - request$y)
  column <- function(values) {
    name <- paste0("v", ncol(table))
    table[[name]] <<- values
    as.name(name)
  }
  plus <- function(left, right) call("+", left, right)
  right_side <- function(part) {
    own <- request$parts[[part]]
    if (is.null(own)) return(as.numeric(part == "disp"))
    bars <- lapply(Filter(function(term) term$part == part, request$terms), function(term) {
      effects <- Reduce(plus, lapply(term$Z, column), 0)
      call(term$structure, call("|", effects, column(factor(term$group))))
    })
    offset <- if (!is.null(own$offset)) list(call("offset", column(own$offset)))
    # To glmmTMB, a formula without columns says that the part is absent.
    if (!length(own$X) && part != "cond") stop("each further predictor needs a coefficient")
    # glmmTMB starts an intercept at a better value than it does any other column.
    has_intercept <- length(own$X) && all(own$X[[1]] == 1)
    fixed <- lapply(if (has_intercept) own$X[-1] else own$X, column)
    Reduce(plus, c(fixed, offset, bars), as.numeric(has_intercept))
  }
  formula <- function(...) stats::as.formula(as.call(c(as.name("~"), ...)), asNamespace("stats"))
  sides <- sapply(names(PARTS), right_side, simplify = FALSE)
  list(
    formula = formula(quote(y), sides$cond), ziformula = formula(sides$zi),
    dispformula = formula(sides$disp), data = table, weights = request$weights,
    family = do.call(request$family, list(link = request$link))
  )
}

# Returns the request's coefficients and covariances as glmmTMB's parameters.
glmmtmb_start <- function(request) {
  start <- list()
  for (part in names(request$parts)) {
    start[[beta_of(part)]] <- request$parts[[part]][["beta"]]
  }
  for (term in request$terms) {
    covariance <- matrix(term$covariance, length(term$Z))
    is_correlated <- term$structure == "us" && length(term$Z) > 1
    theta <- c(log(diag(covariance)) / 2, if (is_correlated) put_cor(cov2cor(covariance)))
    name <- paste0("theta", PARTS[[term$part]])
    start[[name]] <- c(start[[name]], theta)
  }
  Filter(length, start)
}

errors_of <- function(model, part) {
  variances <- diag(model$sdr$cov.fixed)[names(model$fit$par) == beta_of(part)]
  suppressWarnings(sqrt(variances))
}

# Returns the further parts whose estimates ran to an edge, as that of needless zero inflation does.
parts_adrift <- function(model, request) {
  is_adrift <- function(part) {
    !isTRUE(all(errors_of(model, part) < ADRIFT * request$parts[[part]]$spread))
  }
  Filter(is_adrift, setdiff(names(request$parts), "cond"))
}

describe_glmmtmb <- function(fitted, request) {
  if (is.null(fitted$model)) return(NULL)
  model <- fitted$model
  values <- model$obj$env$parList(model$fit$par)  # These include any that were held.
  parts <- sapply(names(request$parts), simplify = FALSE, function(part) {
    beta <- values[[beta_of(part)]]
    errors <- c(errors_of(model, part), beta * NA)[seq_along(beta)]
    scalar <- if (part == "zi") plogis(beta[1]) else exp(beta[1])
    list(beta = as_list(beta), errors = as_list(errors), scalar = unname(scalar))
  })
  owners <- vapply(request$terms, function(term) term$part, "")
  covariances <- lapply(seq_along(owners), function(k) {
    m <- VarCorr(model)[[owners[k]]][[sum(owners[1:k] == owners[k])]]
    lapply(seq_len(nrow(m)), function(row) as_list(m[row, ]))
  })
  psi <- values$psi
  list(
    parts = parts, covariances = covariances,
    psi = as_list(if (request$family == "ordbeta") c(plogis(psi[1]), diff(psi)) else exp(psi)),
    # logLik() gives NA at a singular optimum, where the criterion is still of use.
    criterion = 2 * model$fit$objective, messages = as_list(fitted$messages)
  )
}

answer <- function(request) {
  if (packageVersion("glmmTMB") < "1.1.10") stop("it must be version 1.1.10 or later")
  arguments <- glmmtmb_arguments(request)
  fit <- function(...) attempt(do.call(glmmTMB, c(arguments, list(...))))
  start <- glmmtmb_start(request)
  fits <- list(default = fit(), refit = fit(start = start))
  if (is.null(fits$default$model)) {
    failure <- tail(fits$default$messages, 1)
    if (is.null(fits$refit$model)) stop(failure)
    fits$default <- fits$refit
    fits$default$messages <- sprintf("The default fit failed (%s); this is a refit.", failure)
  }
  adrift <- parts_adrift(fits$default$model, request)
  is_held <- startsWith(names(start), "theta") | names(start) %in% vapply(adrift, beta_of, "")
  if (any(is_held)) {
    fits$held <- fit(start = start, map = lapply(start[is_held], function(x) factor(x * NA)))
  }
  c(lapply(fits, describe_glmmtmb, request), list(adrift = as_list(adrift)))
}
