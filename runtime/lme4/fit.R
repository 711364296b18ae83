# lme4's default fit, and the further fits that show why it may differ from a posterior.

family_of <- function(request, size = NULL) {
  link <- make.link(request$link)
  switch(request$family,
    gaussian = gaussian(link), binomial = binomial(link), poisson = poisson(link),
    gamma = Gamma(link), inverse_gaussian = inverse.gaussian(link),
    negative_binomial = {
      family <- MASS::negative.binomial(size, link)
      # Under its usual name lme4 would use its own deviance, which mishandles weights.
      if (!is.null(request$variables[["w"]])) family$family <- "Negative Binomial"
      family$size <- size
      family
    }
  )
}

# The calls hold their arguments' values, because lme4 evaluates them again elsewhere.
call_with <- function(fitter, setting, ...) {
  do.call(fitter, c(list(setting$formula, data = setting$table), setting$weights, list(...)))
}

fit_unmixed <- function(setting, request, ...) {
  if (setting$is_linear) return(call_with("lm", setting, y = TRUE))
  if (request$family != "negative_binomial") {
    return(call_with("glm", setting, family = family_of(request), ...))
  }
  call_with(MASS::glm.nb, setting, link = as.name(request$link), ...)
}

fit_mixed <- function(setting, request, controls = list(), size = NULL, ...) {
  controls$check.nobs.vs.nRE <- "ignore"
  if (setting$is_linear) {
    return(call_with("lmer", setting, control = do.call(lmerControl, controls), ...))
  }
  control <- do.call(glmerControl, controls)
  if (request$family == "negative_binomial" && is.null(size)) {
    if (request$link != "log" || length(setting$weights)) {
      stop("glmer.nb has only the log link and mishandles weights")
    }
    return(call_with("glmer.nb", setting, control = control, ...))
  }
  call_with("glmer", setting, family = family_of(request, size), control = control, ...)
}

PATIENT <- list(optimizer = "bobyqa", optCtrl = list(maxfun = 1e5), calc.derivs = FALSE)

refit_from <- function(setting, request, theta, beta, size, ...) {
  controls <- c(PATIENT, nAGQ0initStep = FALSE)
  fit_mixed(setting, request, controls, size, start = list(theta = theta, fixef = beta), ...)
}

DISPERSED <- c("gaussian", "gamma", "inverse_gaussian")

# Returns the dispersion of greatest likelihood, and -2 times that log likelihood up to a constant.
profile_dispersion <- function(misfit, weights, family) {
  rough <- misfit / length(weights)
  if (family != "gamma") return(list(phi = rough, criterion = length(weights) * log(rough)))
  distinct <- unique(weights)
  counts <- tabulate(match(weights, distinct))
  criterion <- function(log_phi) {
    shape <- distinct / exp(log_phi)
    misfit / exp(log_phi) - 2 * sum(counts * (shape * log(shape) - shape - lgamma(shape)))
  }
  best <- optimize(criterion, log(rough) + c(-1, 1), tol = 1e-8)
  list(phi = exp(best$minimum), criterion = best$objective)
}

# Returns glmer's criterion as a function of (theta, z). The coefficients are beta(z), which makes
# it nearly spherical in z whatever the scales of X.
laplace_criterion <- function(setting, request, model) {
  start <- request$start[c("theta", "beta")]
  control <- glmerControl(tolPwrss = 1e-9, check.nobs.vs.nRE = "ignore")
  family <- family_of(request, size_of(model))
  parts <- call_with("glFormula", setting, family = family, control = control)
  deviance <- do.call(mkGlmerDevfun, c(parts, list(nAGQ = 0L, control = control)))
  deviance <- updateGlmerDevfun(deviance, parts$reTrms)
  state <- environment(deviance)
  evaluate <- function(theta, beta) {
    value <- deviance(c(theta, beta))
    if (!request$family %in% DISPERSED) return(list(phi = 1, criterion = value))
    # glmer's modes take theta as relative to the dispersion, so their penalty must be too.
    misfit <- sum(state$resp$devResid()) + state$pp$sqrL(1)
    profiled <- profile_dispersion(misfit, state$resp$weights, request$family)
    list(phi = profiled$phi, criterion = profiled$criterion + state$pp$ldL2())
  }
  spread <- sqrt(evaluate(start$theta, start$beta)$phi)
  root <- getME(model, "RX")
  beta <- function(z) if (length(z)) start$beta + spread * backsolve(root, z) else z
  list(at = function(theta, z) evaluate(theta, beta(z)), beta = beta, state = state)
}

minimise <- function(criterion, n, ...) {
  if (n == 0) return(numeric())
  objective <- function(z) criterion(z) / 2
  steps <- list(ndeps = rep(0.01, n), maxit = 300)
  optim(numeric(n), objective, method = "L-BFGS-B", control = steps, ...)$par
}

# Optimises over theta and n free coordinates z, within the bounds in a criterion's state.
descend <- function(criterion, state, start, n) {
  is_theta <- seq_along(start$theta)
  point <- function(x) list(theta = start$theta + start$steps * x[is_theta], z = x[-is_theta])
  bound <- function(limits, far) {
    limits <- if (is.null(limits)) far else limits[is_theta]
    # On the very bound of a correlation, lme4's state can turn to NaN for good.
    c((1 - 1e-6) * (limits - start$theta) / start$steps, rep(far, n))
  }
  point(minimise(
    function(x) do.call(criterion, point(x)), length(is_theta) + n,
    lower = bound(state$lower, -Inf), upper = bound(state$upper, Inf)
  ))
}

# Finds the best coefficients and their criterion, with the covariances fixed at the start's.
hold <- function(setting, request, model) {
  theta <- request$start$theta
  if (setting$is_linear) {
    held <- linear_at(setting, request, theta)
    return(list(beta = as_list(fixef(held)), criterion = REMLcrit(held)))
  }
  laplace <- laplace_criterion(setting, request, model)
  z <- minimise(function(z) laplace$at(theta, z)$criterion, length(request$start$beta))
  list(beta = as_list(laplace$beta(z)), criterion = laplace$at(theta, z)$criterion)
}

# Finds the optimum of that criterion, for the families in which it is not glmer's own.
rescale <- function(setting, request, model) {
  laplace <- laplace_criterion(setting, request, model)
  criterion <- function(theta, z) laplace$at(theta, z)$criterion
  found <- descend(criterion, laplace$state, request$start, length(request$start$beta))
  best <- laplace$at(found$theta, found$z)
  covariances <- Map(function(before, columns) {
    first_level <- before + seq_along(columns)
    factor <- as.matrix(laplace$state$pp$Lambdat[first_level, first_level])
    as_list(c(best$phi * crossprod(factor)))
  }, head(getME(model, "Gp"), -1), getME(model, "cnms"))
  list(
    beta = as_list(laplace$beta(found$z)), covariances = unname(covariances),
    sigma = sqrt(best$phi), criterion = best$criterion
  )
}

linear_at <- function(setting, request, theta) {
  fit_mixed(setting, request, list(optimizer = NULL, calc.derivs = FALSE), start = theta)
}

refit_linear <- function(setting, request) {
  deviance <- fit_mixed(setting, request, devFunOnly = TRUE)
  found <- descend(function(theta, z) deviance(theta), environment(deviance), request$start, 0)
  linear_at(setting, request, found$theta)
}

refit_generalised <- function(setting, request, default) {
  start <- request$start
  at <- function(size) attempt(refit_from(setting, request, start$theta, start$beta, size))
  refit <- at(start$size)
  if (is.null(start$size) || criterion(refit) >= criterion(default)) return(refit)
  # The size is lme4's to find too.
  profile <- function(log_size) criterion(at(exp(log_size)))
  at(exp(optimize(profile, log(start$size) + c(-3, 3), tol = 0.02)$minimum))
}

fit_all <- function(setting, request) {
  start <- request$start
  if (!request$is_mixed) {
    default <- attempt(fit_unmixed(setting, request))
    if (!is.null(default$model)) return(list(default = default))
    return(list(default = attempt(fit_unmixed(setting, request, start = start$beta))))
  }
  default <- attempt(fit_mixed(setting, request))
  refits <- if (setting$is_linear) {
    list(attempt(refit_linear(setting, request)), attempt(fit_mixed(setting, request, PATIENT)))
  } else {
    list(refit_generalised(setting, request, default))
  }
  refit <- refits[[which.min(vapply(refits, criterion, 0))]]
  best <- if (criterion(refit) < criterion(default)) refit$model else default$model
  if (is.null(best)) return(list(default = default))
  if (is.null(default$model)) {
    failure <- sprintf("The default fit failed (%s); this is a refit.", tail(default$messages, 1))
    default <- list(model = best, messages = c(failure, refit$messages))
  }
  theta <- getME(best, "theta")
  has_quadrature <- length(theta) == 1 && request$family %in% c("binomial", "poisson")
  list(
    default = default, refit = refit,
    quadrature = if (has_quadrature) {
      attempt(refit_from(setting, request, unname(theta), fixef(best), NULL, nAGQ = 25L))
    },
    rescaled = if (!setting$is_linear && request$family %in% DISPERSED) {
      attempt(rescale(setting, request, best))$model
    },
    held = attempt(hold(setting, request, best))$model
  )
}

answer <- function(request) {
  fits <- fit_all(build_setting(request), request)
  if (is.null(fits$default$model)) stop(tail(fits$default$messages, 1))
  design <- describe_design(fits$default$model, request$family)
  models <- intersect(c("default", "refit", "quadrature"), names(fits))
  fits[models] <- lapply(fits[models], describe_fit, request$family)
  c(list(design = design), fits)
}
