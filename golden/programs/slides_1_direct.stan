// score ~ baseline + (1|schid) + (1|distid)
// lmer2stan wrote this program for the gaussian family and the identity link.
//
// The model is:
//   y ~ normal(mu, sigma), where y is score
//   mu = X * beta + b_schid[schid] + b_distid[distid]
//   b_schid[schid] ~ normal(0, sd_schid)
//   b_distid[distid] ~ normal(0, sd_distid)
//
// The priors are:
//   beta ~ normal with sd 2.5 * sd(y) around the intercept-only fit, on orthogonalised columns
//   sd_schid ~ half-student_t(3, 0, sd(y))
//   sd_distid ~ half-student_t(3, 0, sd(y))
//   sigma ~ half-student_t(3, 0, sd(y))
//
// beta holds (Intercept), baseline.
// b_schid holds (Intercept).
// b_distid holds (Intercept).
//
// This is the direct form: the textbook non-centred program.

functions {
  // T such that the columns of Z * T are orthogonal with unit root mean square (Gram-Schmidt).
  // A column that repeats earlier ones is only rescaled.
  matrix orthogonal_basis(matrix Z) {
    matrix[cols(Z), cols(Z)] basis = identity_matrix(cols(Z));
    matrix[rows(Z), cols(Z)] rest = Z;
    for (a in 1:cols(Z)) {
      real whole = sqrt(mean(square(Z[:, a])));
      real left = sqrt(mean(square(rest[:, a])));
      if (left > 1e-9 * whole) {
        vector[rows(Z)] direction = rest[:, a] / left;
        basis[:, a] /= left;
        for (b in (a + 1):cols(Z)) {
          real overlap = mean(direction .* rest[:, b]);
          rest[:, b] -= overlap * direction;
          basis[:, b] -= overlap * basis[:, a];
        }
      } else {
        basis[:, a] = one_hot_vector(cols(Z), a) / (whole > 0 ? whole : 1);
      }
    }
    return basis;
  }
}

data {
  int<lower=1> N;         // The number of rows.
  vector[N] y;            // The response, score.
  int<lower=1> P;         // The number of fixed effects.
  matrix[N, P] X;         // The columns of the fixed effects.
  int<lower=1> J_schid;   // The number of levels of schid.
  array[N] int<lower=1, upper=J_schid> level_schid;  // Each row's schid.
  int<lower=1> J_distid;  // The number of levels of distid.
  array[N] int<lower=1, upper=J_distid> level_distid;  // Each row's distid.
}

transformed data {
  real residual_scale = sd(y);  // The scale of sigma's prior.
  real response_scale = sd(y);  // The response's sd on the scale of the linear predictor.
  // The columns under the default prior, made orthogonal with unit root mean square.
  matrix[N, P] axes = X * orthogonal_basis(X);
  // The coefficients' default prior is independent along these rows.
  matrix[P, P] prior_rows = axes' * X / N;
  real null_fit = sum(y) / N;   // The estimate of a model that has only an intercept.
  // The centre of the coefficients' prior along prior_rows.
  vector[P] prior_centre = axes' * rep_vector(null_fit / N, N);
  real prior_sd = 2.5 * response_scale;  // The sd of the coefficients' prior along prior_rows.
}

parameters {
  real<lower=0> sigma;        // The residual sd.
  vector[P] beta;             // The fixed effects.
  real<lower=0> sd_schid;     // The sd of (1 | schid).
  vector[J_schid] z_schid;    // The standardised effects of schid.
  real<lower=0> sd_distid;    // The sd of (1 | distid).
  vector[J_distid] z_distid;  // The standardised effects of distid.
}

transformed parameters {
  // The group effects have a row for each level.
  vector[J_schid] b_schid = sd_schid * z_schid;
  vector[J_distid] b_distid = sd_distid * z_distid;
}

model {
  // These are the priors.
  sigma ~ student_t(3, 0, residual_scale);
  sd_schid ~ student_t(3, 0, response_scale);
  sd_distid ~ student_t(3, 0, response_scale);
  prior_rows * beta ~ normal(prior_centre, prior_sd);
  z_schid ~ std_normal();
  z_distid ~ std_normal();

  // This is the likelihood.
  vector[N] eta = X * beta;
  eta += b_schid[level_schid];
  eta += b_distid[level_distid];
  y ~ normal(eta, sigma);
}
