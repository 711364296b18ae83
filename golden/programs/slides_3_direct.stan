// score ~ baseline + sch_treatment + dist_ses + (baseline|schid) + (1|distid)
// lmer2stan wrote this program for the gaussian family and the identity link.
//
// The model is:
//   y ~ normal(mu, sigma), where y is score
//   mu = X * beta + Z_schid * b_schid[schid] + b_distid[distid]
//   b_schid[schid] ~ multi_normal(0, sds = sd_schid, correlation = cor_schid)
//   b_distid[distid] ~ normal(0, sd_distid)
//
// The priors are:
//   beta ~ normal with sd 2.5 * sd(y) around the intercept-only fit, on orthogonalised columns
//   sd_schid ~ half-student_t(3, 0, sd(y)), on orthogonalised columns
//   cor_schid ~ lkj(2), on orthogonalised columns
//   sd_distid ~ half-student_t(3, 0, sd(y))
//   sigma ~ half-student_t(3, 0, sd(y))
//
// beta holds (Intercept), baseline, sch_treatment, dist_ses.
// b_schid holds (Intercept), baseline.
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
  int<lower=1> N;              // The number of rows.
  vector[N] y;                 // The response, score.
  int<lower=1> P;              // The number of fixed effects.
  matrix[N, P] X;              // The columns of the fixed effects.
  int<lower=1> Q_schid;        // The number of columns of (1 + baseline | schid).
  int<lower=1> J_schid;        // The number of levels of schid.
  matrix[N, Q_schid] Z_schid;  // The columns of (1 + baseline | schid).
  array[N] int<lower=1, upper=J_schid> level_schid;  // Each row's schid.
  int<lower=1> J_distid;       // The number of levels of distid.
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
  // The columns of (1 + baseline | schid), times this, are orthogonal.
  matrix[Q_schid, Q_schid] basis_schid = orthogonal_basis(Z_schid);
}

parameters {
  real<lower=0> sigma;        // The residual sd.
  vector[P] beta;             // The fixed effects.
  // The sds of (1 + baseline | schid), on orthogonalised columns.
  vector<lower=0>[Q_schid] sd_schid_ortho;
  // The Cholesky factor of the correlations in (1 + baseline | schid).
  cholesky_factor_corr[Q_schid] L_schid_ortho;
  matrix[J_schid, Q_schid] z_schid;  // The standardised effects of schid.
  real<lower=0> sd_distid;    // The sd of (1 | distid).
  vector[J_distid] z_distid;  // The standardised effects of distid.
}

transformed parameters {
  // Lambda times its transpose is the covariance of (1 + baseline | schid), on orthogonalised
  // columns.
  matrix[Q_schid, Q_schid] Lambda_schid = diag_pre_multiply(sd_schid_ortho, L_schid_ortho);

  // The group effects have a row for each level.
  matrix[J_schid, Q_schid] b_schid = z_schid * (basis_schid * Lambda_schid)';
  vector[J_distid] b_distid = sd_distid * z_distid;
}

model {
  // These are the priors.
  sigma ~ student_t(3, 0, residual_scale);
  sd_schid_ortho ~ student_t(3, 0, response_scale);
  L_schid_ortho ~ lkj_corr_cholesky(2);
  sd_distid ~ student_t(3, 0, response_scale);
  prior_rows * beta ~ normal(prior_centre, prior_sd);
  to_vector(z_schid) ~ std_normal();
  z_distid ~ std_normal();

  // This is the likelihood.
  vector[N] eta = X * beta;
  eta += rows_dot_product(Z_schid, b_schid[level_schid]);
  eta += b_distid[level_distid];
  y ~ normal(eta, sigma);
}

generated quantities {
  // The summary reports these for (1 + baseline | schid).
  matrix[Q_schid, Q_schid] Sigma_schid = tcrossprod(basis_schid * Lambda_schid);
  vector[Q_schid] sd_schid = sqrt(diagonal(Sigma_schid));
  matrix[Q_schid, Q_schid] cor_schid = quad_form_diag(Sigma_schid, inv(sd_schid));
}
