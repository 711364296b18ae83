# Reads a request and builds its table and formula. No text is ever parsed as R: expressions
# arrive as trees, only the functions listed here are applied, and lme4 sees variables v1, v2, ...

read_value <- function(input) {
  head <- readBin(input, "integer", 2, size = 4, endian = "little")
  n <- head[2]
  switch(head[1],
    readBin(input, "double", n, endian = "little"),
    as.logical(readBin(input, "double", n, endian = "little")),
    vapply(seq_len(n), function(i) {
      text <- rawToChar(readBin(input, "raw", readBin(input, "integer", endian = "little")))
      `Encoding<-`(text, "UTF-8")
    }, ""),
    lapply(seq_len(n), function(i) read_value(input)),
    {
      items <- lapply(seq_len(n), function(i) read_value(input))
      stats::setNames(items, read_value(input))
    }
  )
}

read_request <- function(path) {
  for (locale in c("C.UTF-8", "en_US.UTF-8")) Sys.setlocale("LC_CTYPE", locale)
  Sys.setlocale("LC_COLLATE", "en_US.UTF-8")
  if (capabilities("ICU")) icuSetCollate(locale = "en_US")
  input <- file(path, "rb")
  on.exit(close(input))
  read_value(input)
}

FUNCTIONS <- c(
  mget(envir = baseenv(), c(
    "+", "-", "*", "/", "^", ":", "%%", "%/%", "%in%", "&", "|", "!", "<", "<=", ">", ">=", "==",
    "!=", "abs", "sign", "sqrt", "floor", "ceiling", "trunc", "round", "exp", "expm1", "log",
    "log1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh",
    "asinh", "acosh", "atanh", "is.na", "as.numeric", "as.double", "as.integer", "as.character",
    "as.factor", "as.ordered", "mean", "min", "max", "sum", "range", "c", "pmin", "pmax", "ifelse",
    "scale", "factor", "ordered", "interaction", "cut", "as.vector", "as.Date"
  )),
  mget(envir = asNamespace("stats"), c(
    "plogis", "qlogis", "pnorm", "qnorm", "median", "sd", "var", "quantile", "poly"
  )),
  list(
    I = identity, offset = function(object) object, ns = splines::ns, bs = splines::bs,
    dummy = lme4::dummy, cbind = function(...) cbind(..., deparse.level = 0),
    relevel = function(x, ref) stats::relevel(as.factor(x), ref),
    droplevels = function(x) droplevels(as.factor(x))
  )
)
TERM_OPERATORS <- c("+", "-", "*", "/", ":", "^", "%in%", "(", "|", "offset")
STRUCTURES <- c("us", "diag", "cs", "ar1")
HAS_STRUCTURES <- utils::packageVersion("lme4") >= "2.0"

as_column <- function(sent) {
  if (!is.list(sent)) return(sent)
  if (sent$is_text) return(sent$levels[sent$codes])
  factor(sent$codes, seq_along(sent$levels), sent$levels, ordered = sent$ordered)
}

compute <- function(tree, columns) {
  if (!is.list(tree)) return(tree)
  if (!is.null(tree$column)) return(columns[[tree$column]])
  stopifnot(tree$call %in% names(FUNCTIONS))
  arguments <- stats::setNames(lapply(tree$arguments, compute, columns), tree$names)
  do.call(FUNCTIONS[[tree$call]], arguments, quote = TRUE)
}

with_contrast <- function(x, contrast) {
  if (is.character(x) || is.factor(x)) x <- factor(x)
  if (is.logical(x) && length(unique(x)) == 2) x <- factor(x)
  if (is.null(contrast) || !is.factor(x)) return(x)
  k <- nlevels(x)
  stats::contrasts(x) <- if (is.list(contrast)) do.call(rbind, contrast) else switch(contrast,
    contr.treatment = stats::contr.treatment(k),
    contr.sum = stats::contr.sum(k),
    contr.helmert = stats::contr.helmert(k),
    # contr.poly() leaves 1e-17 for its zeros, and lme4 can then keep a column of pure rounding.
    contr.poly = round(stats::contr.poly(k), 14),
    contr.sdif = MASS::contr.sdif(k)
  )
  x
}

build_table <- function(request) {
  columns <- lapply(request$columns, as_column)
  values <- suppressWarnings(lapply(request$variables, compute, columns))
  kept <- do.call(stats::complete.cases, unname(values))
  if (!is.null(values$w) && request$family != "binomial") kept <- kept & values$w != 0
  table <- data.frame(row.names = seq_len(sum(kept)))
  for (name in names(values)) {
    x <- values[[name]]
    x <- if (NCOL(x) > 1) unname(x[kept, ]) else x[kept]
    if (is.logical(x) && name %in% request$numeric) x <- x + 0
    table[[name]] <- with_contrast(x, request$contrasts[[name]])
  }
  table
}

as_terms <- function(tree, table) {
  if (is.numeric(tree)) return(tree)
  if (is.character(tree)) return(as.name(match.arg(tree, names(table))))
  parts <- lapply(tree$arguments, as_terms, table)
  if (tree$call %in% STRUCTURES) return(as_structure(tree$call, parts[[1]], tree$hom, table))
  stopifnot(tree$call %in% TERM_OPERATORS)
  as.call(c(as.name(tree$call), parts))
}

as_structure <- function(name, bar, hom, table) {
  if (!HAS_STRUCTURES) {
    is_slope <- vapply(table[all.vars(bar[[2]])], function(x) is.numeric(x) && NCOL(x) == 1, NA)
    if (name == "us" || !length(is_slope)) return(call("(", bar))
    if (name == "diag" && !hom && all(is_slope)) return(call("(", call("||", bar[[2]], bar[[3]])))
    stop("covariance structures, and || with a factor or a basis, need lme4 2.0 or later")
  }
  # lme4 loses hom where it splits a/b itself.
  bars <- reformulas::findbars(call("~", call("(", bar)))
  wrap <- function(each) if (name == "us") call("(", each) else call(name, each, hom = hom)
  Reduce(function(left, right) call("+", left, right), lapply(bars, wrap))
}

build_formula <- function(request, table) {
  home <- new.env(parent = asNamespace("stats"))
  formula <- function(right) stats::as.formula(call("~", quote(y), right), home)
  right <- as_terms(request$terms, table)
  # In (1 | g) - 1, lme4 loses the minus that R reads.
  intercept <- as.numeric(attr(stats::terms(formula(right)), "intercept"))
  right <- call("+", right, intercept)
  formula(if (is.null(table[["o"]])) right else call("+", right, quote(offset(o))))
}

build_setting <- function(request) {
  table <- build_table(request)
  list(
    table = table, formula = build_formula(request, table),
    weights = if (!is.null(table[["w"]])) list(weights = quote(w)),
    is_linear = request$family == "gaussian" && request$link == "identity"
  )
}
