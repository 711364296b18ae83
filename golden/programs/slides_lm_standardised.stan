// IQbio ~ class
// lmer2stan wrote this program for the gaussian family and the identity link.
//
// The model is:
//   y ~ normal(mu, sigma), where y is IQbio
//   mu = X * beta
//
// The priors are:
//   beta ~ normal with sd 2.5 * sd(y) around the intercept-only fit, on orthogonalised columns
//   sigma ~ half-student_t(3, 0, sd(y))
//
// beta holds (Intercept), classlow, classmedium.
//
// This is the standardised form. It samples z, which a normal approximation turns into the effects.
// That is only a change of variables, so the posterior is exact.

data {
  int<lower=1> P;           // The number of fixed effects.
  // The cross-product of [X, y], with X made orthogonal and y less a rough fit.
  matrix[P + 1, P + 1] whole_cross;
  // The coefficients' prior, written as further rows of [X, y], has this cross-product.
  matrix[P + 1, P + 1] prior_cross;
  vector[P] reference;      // The fit of these rough coefficients is taken out of y in the sums.
  matrix[P, P] to_beta;     // This turns coefficients on the orthogonal columns into those on X.
  real residual_scale;      // The scale of sigma's prior.
  matrix[P, P] prior_rows;  // The coefficients' default prior is independent along these rows.
  vector[P] prior_centre;   // The centre of the coefficients' prior along prior_rows.
  real prior_sd;            // The sd of the coefficients' prior along prior_rows.
  int<lower=1> N;           // The number of rows.
  matrix[N, P] X;           // The columns of the fixed effects.
  vector[N] y;              // The response, IQbio.
}

parameters {
  real<lower=0> sigma;  // The residual sd.
  vector[P] raw_beta;   // The standardised fixed effects.
}

transformed parameters {
  // The block below works these out.
  vector[P] beta;
  real log_jacobian;

  {
    // The fixed effects are their approximate mean plus raw_beta on their approximate scale.
    matrix[P + 1, P + 1] factor = cholesky_decompose(whole_cross / square(sigma) + prior_cross);
    vector[P] coef = mdivide_right_tri_low(factor[P + 1, 1:P] + raw_beta', factor[1:P, 1:P])';
    beta = reference + to_beta * coef;

    // This is the log Jacobian of the map from the standardised variables.
    log_jacobian = -sum(log(head(diagonal(factor), P)));
  }
}

model {
  // These are the priors.
  sigma ~ student_t(3, 0, residual_scale);
  prior_rows * beta ~ normal(prior_centre, prior_sd);

  // These are the log Jacobians of the changes of variables.
  target += log_jacobian;

  // This is the likelihood.
  vector[N] eta = X * beta;
  y ~ normal(eta, sigma);
}
