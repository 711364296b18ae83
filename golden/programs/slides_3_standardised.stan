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
// This is the standardised form. It samples z, which a normal approximation turns into the effects.
// That is only a change of variables, so the posterior is exact.
//
// To eliminate effects, the program reads weighted sums in place of rows. In those:
//   X has orthogonal columns, and y is the response less a rough fit.
//   A QR decomposition in each level gives Z = QR.
//   A level's effects are b = Lambda * v, with standard effects v ~ normal(0, 1).
//   U is R * Lambda / sigma.
//   A name such as M22 stands for that entry of a matrix, in all levels at once.

functions {
  // Sds from unbounded numbers. Stan's own map, exp, would give an sd near zero a long tail.
  // This one is close to linear between the smallest and the largest likely values.
  vector to_sds(vector u, data vector scale, data real width) {
    return scale .* expm1(log1p_exp(u) / width);
  }

  // An sd from an unbounded number. Stan's own map, exp, would give an sd near zero a long tail.
  // This one is close to linear between the smallest and the largest likely values.
  real to_sd(real u, data real scale, data real width) {
    return scale * expm1(log1p_exp(u) / width);
  }

  // The cross-product of [X, y] once a factor's effects are integrated out. Each level adds
  // D'(I + UU')^-1 D to what lies within the levels, which is linear in the inverses' entries.
  matrix remaining_cross(data matrix within, data matrix terms, vector inverse,
      data array[] int triangle) {
    return within + to_matrix((terms * inverse)[triangle], rows(within), rows(within));
  }

  // Row k is the product of B and x over their k-th run, which ends at last[k].
  matrix multiply_runs(data matrix B, vector x, data array[] int last) {
    matrix[rows(B), size(last)] products;
    for (k in 1:size(last)) {
      int first = k == 1 ? 1 : last[k - 1] + 1;
      products[:, k] = B[:, first:last[k]] * x[first:last[k]];
    }
    return products';
  }

  // The Cholesky factor M of I + Lambda' A Lambda in each level of distid, where A is Z'Z. A row of
  // the result holds one level's lower triangle.
  vector factorise_distid(matrix sums_distid, real relative_distid, int J_distid) {
    vector[J_distid] A = sums_distid[:, 1];
    vector[J_distid] H = relative_distid * A;
    return sqrt(1 + relative_distid * H);
  }

  // G = M^-1 Lambda' C in each level of distid, where C holds its sums with all other columns.
  // Eliminating the level takes G'G off their cross-product.
  matrix project_distid(matrix sums_distid, real relative_distid, vector M_distid, int J_distid,
      int P) {
    matrix[J_distid, P + 1] C = block(sums_distid, 1, 2, J_distid, P + 1);
    return (relative_distid * C) ./ rep_matrix(M_distid, P + 1);
  }

  // The standard effects of distid, given standard normal z. They have the precision MM', and u is
  // M' times their mean.
  vector effects_distid(matrix G_distid, vector to_residual, vector M_distid, real sigma,
      vector z_distid, int J_distid) {
    vector[J_distid] u = G_distid * to_residual;
    return (u + sigma * z_distid) ./ M_distid;
  }

  // The log Jacobian of to_sds, up to a constant.
  real log_slope_of_sds(vector u, data real width) {
    return sum(log1p_exp(u) / width + log_inv_logit(u));
  }

  // The log Jacobian of to_sd, up to a constant.
  real log_slope_of_sd(real u, data real width) {
    return log1p_exp(u) / width + log_inv_logit(u);
  }

  // The rotated response, less the fixed effects and the sampled group effects.
  vector rotated_residuals(vector beta, matrix b_schid, vector b_distid, data vector rotated_y,
      data matrix rotated_X, data matrix Z_schid, data matrix rotated_Z_distid,
      array[] int level_schid) {
    return rotated_y - rotated_X * beta
        - (Z_schid[:, 1] .* b_schid[level_schid, 1] + Z_schid[:, 2] .* b_schid[level_schid, 2])
        - rotated_Z_distid * b_distid;
  }
}

data {
  int<lower=1> P;             // The number of fixed effects.
  // The number of distinct entries in a symmetric cross-product of [X, y].
  int<lower=1> T;
  // For each place in a cross-product of [X, y], this says which distinct entry it holds.
  array[(P + 1) * (P + 1)] int<lower=1, upper=T> triangle;
  // The coefficients' prior, written as further rows of [X, y], has this cross-product.
  matrix[P + 1, P + 1] prior_cross;
  vector[P] reference;        // The fit of these rough coefficients is taken out of y in the sums.
  matrix[P, P] to_beta;       // This turns coefficients on the orthogonal columns into those on X.
  real residual_scale;        // The scale of sigma's prior.
  real response_scale;        // The response's sd on the scale of the linear predictor.
  matrix[P, P] prior_rows;    // The coefficients' default prior is independent along these rows.
  vector[P] prior_centre;     // The centre of the coefficients' prior along prior_rows.
  real prior_sd;              // The sd of the coefficients' prior along prior_rows.
  // A QR decomposition turns the observations into this many rows, with the same sum of squared
  // residuals for any effects.
  int<lower=1> N;
  vector[N] rotated_y;        // The response in the rotated rows.
  matrix[N, P] rotated_X;     // X in the rotated rows.
  int<lower=1> observations;  // The number of observations.
  vector[2] map_scale_schid;  // The scale that to_sds takes for (1 + baseline | schid).
  real map_width_schid;       // The width that to_sds takes for (1 + baseline | schid).
  int<lower=1> J_schid;       // The number of levels of schid.
  array[2, 2] vector[J_schid] R_schid;  // R'R is Z'Z in each level of schid.
  // The cross-product of what a regression in each schid leaves of [X, y].
  matrix[P + 1, P + 1] within_schid;
  // Each column is what one element of inverse_schid adds to the cross-product.
  matrix[T, J_schid * 3] terms_schid;
  int<lower=1> J_distid;      // The number of levels of distid.
  array[J_schid] int<lower=1, upper=J_distid> parent_schid;  // Each schid's distid.
  matrix[J_schid * 2, P + 1] D_schid;  // Q'[X, y] in each level of schid.
  // Q'Z in each level of schid, for the factors that it lies in.
  array[2, 1] vector[J_schid] outer_schid;
  matrix[2, 2] basis_schid;   // The columns of (1 + baseline | schid), times this, are orthogonal.
  matrix[N, 2] Z_schid;       // The columns of (1 + baseline | schid).
  array[N] int<lower=1, upper=J_schid> level_schid;  // Each row's schid.
  real map_scale_distid;      // The scale that to_sd takes for (1 | distid).
  real map_width_distid;      // The width that to_sd takes for (1 | distid).
  // This counts the links, which each add an element of inverse_schid to a distid.
  int<lower=1> links_distid;
  array[links_distid] int<lower=1> entry_distid;  // Each link's element of inverse_schid.
  // Z'[Z, X, y] in each distid, from what a regression in each schid leaves.
  matrix[J_distid, P + 2] inner_distid;
  // Each column is what one link adds to its distid's sums.
  matrix[P + 2, links_distid] shares_distid;
  array[J_distid] int<lower=1, upper=links_distid> last_distid;  // Each distid's last link.
  // The rotated rows have a column for each element of b_distid.
  matrix[N, J_distid] rotated_Z_distid;
}

parameters {
  real<lower=0> sigma;         // The residual sd.
  vector[P] raw_beta;          // The standardised fixed effects.
  // to_sds turns this into the sds of (1 + baseline | schid), on orthogonalised columns.
  vector[2] unbounded_schid;
  // The Cholesky factor of the correlations in (1 + baseline | schid).
  cholesky_factor_corr[2] L_schid_ortho;
  matrix[J_schid, 2] z_schid;  // The standardised effects of schid.
  real unbounded_distid;       // to_sd turns this into the sd of (1 | distid).
  vector[J_distid] z_distid;   // The standardised effects of distid.
}

transformed parameters {
  // Lambda times its transpose is the covariance of (1 + baseline | schid), on orthogonalised
  // columns.
  vector[2] sd_schid_ortho = to_sds(unbounded_schid, map_scale_schid, map_width_schid);
  matrix[2, 2] Lambda_schid = diag_pre_multiply(sd_schid_ortho, L_schid_ortho);

  // The effects of (1 | distid) vary this much between levels.
  real sd_distid = to_sd(unbounded_distid, map_scale_distid, map_width_distid);

  // The block below works these out.
  matrix[J_schid, 2] b_schid;
  vector[J_distid] b_distid;
  vector[P] beta;
  real log_jacobian;
  real log_effects_prior;

  {
    vector[P + 1] to_residual;

    // The elimination takes each Lambda in units of sigma.
    matrix[2, 2] relative_schid = Lambda_schid / sigma;
    real relative_distid = sd_distid / sigma;

    // Eliminate the effects of schid. V and M are the Cholesky factors of I + UU' and of I + U'U.
    vector[J_schid] U11_schid = relative_schid[1, 1] * R_schid[1, 1];
    vector[J_schid] U21_schid = relative_schid[1, 1] * R_schid[2, 1]
        + relative_schid[2, 1] * R_schid[2, 2];
    vector[J_schid] U22_schid = relative_schid[2, 2] * R_schid[2, 2];
    vector[J_schid] V11_schid = sqrt(1 + square(U11_schid));
    vector[J_schid] V21_schid = U21_schid .* U11_schid ./ V11_schid;
    vector[J_schid] V22_schid = sqrt(1 + square(U21_schid) + square(U22_schid) - square(V21_schid));
    vector[J_schid] M11_schid = sqrt(1 + square(U11_schid) + square(U21_schid));
    vector[J_schid] M21_schid = U22_schid .* U21_schid ./ M11_schid;
    vector[J_schid] M22_schid = sqrt(1 + square(U22_schid) - square(M21_schid));
    vector[J_schid] W11_schid = inv(V11_schid);
    vector[J_schid] W21_schid = -(V21_schid .* W11_schid) ./ V22_schid;
    vector[J_schid] W22_schid = inv(V22_schid);
    real logdet_schid = sum(log(M11_schid .* M22_schid));
    vector[J_schid * 3] inverse_schid = to_vector([(square(W11_schid) + square(W21_schid))',
        (W22_schid .* W21_schid)', square(W22_schid)']);
    matrix[P + 1, P + 1] cross_schid = remaining_cross(within_schid, terms_schid, inverse_schid,
        triangle);

    // Eliminate the effects of distid.
    vector[links_distid] linked_distid = inverse_schid[entry_distid];
    matrix[J_distid, P + 2] sums_distid = inner_distid
        + multiply_runs(shares_distid, linked_distid, last_distid);
    vector[J_distid] M_distid = factorise_distid(sums_distid, relative_distid, J_distid);
    matrix[J_distid, P + 1] G_distid = project_distid(sums_distid, relative_distid, M_distid,
        J_distid, P);
    real logdet_distid = sum(log(M_distid));
    cross_schid -= tcrossprod(G_distid');

    // The fixed effects are their approximate mean plus raw_beta on their approximate scale.
    matrix[P + 1, P + 1] factor = cholesky_decompose(cross_schid / square(sigma) + prior_cross);
    vector[P] coef = mdivide_right_tri_low(factor[P + 1, 1:P] + raw_beta', factor[1:P, 1:P])';
    to_residual = append_row(-coef, 1);
    beta = reference + to_beta * coef;

    // Each distid's effects are their conditional mean plus z on their conditional scale.
    vector[J_distid] v_distid = effects_distid(G_distid, to_residual, M_distid, sigma, z_distid,
        J_distid);
    b_distid = relative_distid * v_distid;

    // Each schid's effects are their conditional mean plus z on their conditional scale.
    vector[J_schid] above_schid = (relative_distid * v_distid)[parent_schid];
    matrix[J_schid, 2] d_schid = to_matrix(D_schid * to_residual, J_schid, 2);
    vector[J_schid] rest1_schid = d_schid[:, 1] - outer_schid[1, 1] .* above_schid;
    vector[J_schid] rest2_schid = d_schid[:, 2] - outer_schid[2, 1] .* above_schid;
    vector[J_schid] u1_schid = (U11_schid .* rest1_schid + U21_schid .* rest2_schid) ./ M11_schid;
    vector[J_schid] u2_schid = (U22_schid .* rest2_schid - M21_schid .* u1_schid) ./ M22_schid;
    vector[J_schid] s2_schid = (u2_schid + sigma * z_schid[:, 2]) ./ M22_schid;
    vector[J_schid] s1_schid = (u1_schid + sigma * z_schid[:, 1]
        - M21_schid .* s2_schid) ./ M11_schid;
    matrix[J_schid, 2] v_schid = append_col(s1_schid, s2_schid);
    b_schid = v_schid * (basis_schid * relative_schid)';

    // This is the log Jacobian of the map from the standardised variables.
    log_jacobian = -(logdet_schid + logdet_distid) - sum(log(head(diagonal(factor), P)));

    // The standard effects v have a standard normal prior. Here they are times sigma.
    log_effects_prior = -0.5 * ((dot_self(v_distid)
        + dot_self(to_vector(v_schid))) / square(sigma));
  }
}

model {
  // These are the priors.
  sigma ~ student_t(3, 0, residual_scale);
  sd_schid_ortho ~ student_t(3, 0, response_scale);
  L_schid_ortho ~ lkj_corr_cholesky(2);
  sd_distid ~ student_t(3, 0, response_scale);
  prior_rows * beta ~ normal(prior_centre, prior_sd);
  target += log_effects_prior;

  // These are the log Jacobians of the changes of variables.
  target += log_slope_of_sds(unbounded_schid, map_width_schid);
  target += log_slope_of_sd(unbounded_distid, map_width_distid);
  target += log_jacobian;

  // The likelihood reads the residuals of the rotated rows.
  vector[N] residual = rotated_residuals(beta, b_schid, b_distid, rotated_y, rotated_X, Z_schid,
      rotated_Z_distid, level_schid);

  // This is the likelihood.
  target += -0.5 * (dot_self(residual) / square(sigma)) - observations * log(sigma);
}

generated quantities {
  // The summary reports these for (1 + baseline | schid).
  matrix[2, 2] Sigma_schid = tcrossprod(basis_schid * Lambda_schid);
  vector[2] sd_schid = sqrt(diagonal(Sigma_schid));
  matrix[2, 2] cor_schid = quad_form_diag(Sigma_schid, inv(sd_schid));
}
