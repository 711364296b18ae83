# What a fitted model reports: its estimates, and checksums of its design.

checksum <- function(x) list(mean(x), mean((x - mean(x)) * sin(seq_along(x))))
checksums <- function(m) lapply(seq_len(ncol(m)), function(j) checksum(m[, j]))

describe_terms <- function(model) {
  groups <- getME(model, "flist")
  Map(function(Zt, position) {
    group <- as.integer(groups[[position]])
    width <- nrow(Zt) / nlevels(groups[[position]])
    # A row of the data is non-zero in one level only, so summing over levels narrows Z.
    narrow <- vapply(seq_len(width), function(j) {
      Matrix::colSums(Zt[seq(j, nrow(Zt), by = width), , drop = FALSE])
    }, numeric(ncol(Zt)))
    list(group = checksum(match(group, unique(group))), Z = checksums(narrow))
  }, split_rows(getME(model, "Zt"), getME(model, "Gp")), attr(groups, "assign"))
}

split_rows <- function(m, ends) {
  lapply(seq_along(ends[-1]), function(i) m[(ends[i] + 1):ends[i + 1], , drop = FALSE])
}

describe_design <- function(model, family) {
  is_mixed <- inherits(model, "merMod")
  X <- model.matrix(model)
  if (!is_mixed) X <- X[, !is.na(coef(model)), drop = FALSE]
  y <- if (is_mixed) getME(model, "y") else model$y
  weights <- weights(model, type = "prior")
  offset <- if (is_mixed) getME(model, "offset") else model$offset
  list(
    rows = length(y),
    response = checksum(if (family == "binomial") round(y * weights) else y),
    weights = checksum(if (is.null(weights)) 1 else weights),
    offset = checksum(if (is.null(offset)) 0 else offset),
    X = checksums(X),
    terms = if (is_mixed) describe_terms(model) else list()
  )
}

describe_fit <- function(fitted, family) {
  if (is.null(fitted$model)) return(NULL)
  model <- fitted$model
  is_mixed <- inherits(model, "merMod")
  beta <- if (is_mixed) fixef(model) else na.omit(coef(model))
  errors <- tryCatch(
    suppressWarnings(sqrt(diag(as.matrix(vcov(model, complete = FALSE))))),
    error = function(e) beta * NA
  )
  covariances <- if (is_mixed) unname(VarCorr(model)) else list()
  sigma <- if (!inherits(model, "glm")) sigma(model) else if (family %in% DISPERSED) {
    sqrt(profile_dispersion(deviance(model), model$prior.weights, family)$phi)
  }
  list(
    beta = as_list(beta), errors = as_list(errors),
    covariances = lapply(covariances, function(m) as_list(c(m))),
    sigma = sigma, size = size_of(model), criterion = criterion(fitted),
    messages = as_list(fitted$messages)
  )
}

size_of <- function(model) {
  if (!inherits(model, "merMod")) return(model[["theta"]])
  family <- family(model)
  if (!startsWith(family$family, "Negative Binomial(")) return(family$size)
  getME(model, "glmer.nb.theta")
}

criterion <- function(fitted) {
  if (is.null(fitted$model)) Inf else -2 * as.numeric(logLik(fitted$model))
}
