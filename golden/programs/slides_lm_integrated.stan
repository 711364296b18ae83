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
// This is the integrated form. The effects are normal, so they are integrated out exactly and drawn
// afterwards.

data {
  real residual_scale;   // The scale of sigma's prior.
  int<lower=1> P;        // The number of fixed effects.
  // The cross-product of [X, y], with X made orthogonal and y less a rough fit.
  matrix[P + 1, P + 1] whole_cross;
  // The coefficients' prior, written as further rows of [X, y], has this cross-product.
  matrix[P + 1, P + 1] prior_cross;
  int<lower=1> N;        // The number of rows.
  vector[P] reference;   // The fit of these rough coefficients is taken out of y in the sums.
  matrix[P, P] to_beta;  // This turns coefficients on the orthogonal columns into those on X.
}

parameters {
  real<lower=0> sigma;  // The residual sd.
}

model {
  // These are the priors.
  sigma ~ student_t(3, 0, residual_scale);

  // Eliminate the fixed effects, together with their prior.
  matrix[P + 1, P + 1] factor = cholesky_decompose(whole_cross / square(sigma) + prior_cross);

  // This is the likelihood, with all effects integrated out.
  target += -0.5 * square(factor[P + 1, P + 1]) - N * log(sigma)
      - sum(log(head(diagonal(factor), P)));
}

generated quantities {
  // The block below draws these.
  vector[P] beta;

  {
    // Eliminate the fixed effects, together with their prior.
    matrix[P + 1, P + 1] factor = cholesky_decompose(whole_cross / square(sigma) + prior_cross);

    // Draw the fixed effects from their exact conditional posterior.
    vector[P] coef = mdivide_right_tri_low(factor[P + 1, 1:P]
        + to_row_vector(normal_rng(zeros_vector(P), 1)), factor[1:P, 1:P])';
    beta = reference + to_beta * coef;
  }
}
