// score ~ baseline * sch_treatment * dist_ses + (baseline|schid) + (baseline |distid)
// lmer2stan wrote this program for the gaussian family and the identity link.
//
// The model is:
//   y ~ normal(mu, sigma), where y is score
//   mu = X * beta + Z_schid * b_schid[schid] + Z_distid * b_distid[distid]
//   b_schid[schid] ~ multi_normal(0, sds = sd_schid, correlation = cor_schid)
//   b_distid[distid] ~ multi_normal(0, sds = sd_distid, correlation = cor_distid)
//
// The priors are:
//   beta ~ normal with sd 2.5 * sd(y) around the intercept-only fit, on orthogonalised columns
//   sd_schid ~ half-student_t(3, 0, sd(y)), on orthogonalised columns
//   cor_schid ~ lkj(2), on orthogonalised columns
//   sd_distid ~ half-student_t(3, 0, sd(y)), on orthogonalised columns
//   cor_distid ~ lkj(2), on orthogonalised columns
//   sigma ~ half-student_t(3, 0, sd(y))
//
// beta holds (Intercept), baseline, sch_treatment, dist_ses, baseline:sch_treatment,
// baseline:dist_ses, sch_treatment:dist_ses, baseline:sch_treatment:dist_ses.
// b_schid holds (Intercept), baseline.
// b_distid holds (Intercept), baseline.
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
  matrix factorise_distid(matrix sums_distid, matrix relative_distid, int J_distid, int P) {
    vector[J_distid] A11 = sums_distid[:, 1];
    vector[J_distid] A12 = sums_distid[:, 2];
    vector[J_distid] A22 = sums_distid[:, P + 5];
    vector[J_distid] H11 = relative_distid[1, 1] * A11 + relative_distid[2, 1] * A12;
    vector[J_distid] H12 = relative_distid[1, 1] * A12 + relative_distid[2, 1] * A22;
    vector[J_distid] H21 = relative_distid[2, 2] * A12;
    vector[J_distid] H22 = relative_distid[2, 2] * A22;
    vector[J_distid] M11 = sqrt(1 + relative_distid[1, 1] * H11 + relative_distid[2, 1] * H12);
    vector[J_distid] M21 = (relative_distid[1, 1] * H21 + relative_distid[2, 1] * H22) ./ M11;
    vector[J_distid] M22 = sqrt(1 + relative_distid[2, 2] * H22 - square(M21));
    return [M11', M21', M22']';
  }

  // G = M^-1 Lambda' C in each level of distid, where C holds its sums with all other columns.
  // Eliminating the level takes G'G off their cross-product.
  matrix project_distid(matrix sums_distid, matrix relative_distid, matrix M_distid, int J_distid,
      int P) {
    matrix[J_distid, P + 1] C1 = block(sums_distid, 1, 3, J_distid, P + 1);
    matrix[J_distid, P + 1] C2 = block(sums_distid, 1, P + 6, J_distid, P + 1);
    matrix[J_distid, P + 1] G1 = (relative_distid[1, 1] * C1
        + relative_distid[2, 1] * C2) ./ rep_matrix(M_distid[:, 1], P + 1);
    matrix[J_distid, P + 1] G2 = (relative_distid[2, 2] * C2
        - rep_matrix(M_distid[:, 2], P + 1) .* G1) ./ rep_matrix(M_distid[:, 3], P + 1);
    return append_row(G1, G2);
  }

  // The standard effects of distid, given standard normal z. They have the precision MM', and u is
  // M' times their mean.
  matrix effects_distid(matrix G_distid, vector to_residual, matrix M_distid, real sigma,
      matrix z_distid, int J_distid) {
    matrix[J_distid, 2] u = to_matrix(G_distid * to_residual, J_distid, 2);
    vector[J_distid] s2 = (u[:, 2] + sigma * z_distid[:, 2]) ./ M_distid[:, 3];
    vector[J_distid] s1 = (u[:, 1] + sigma * z_distid[:, 1]
        - M_distid[:, 2] .* s2) ./ M_distid[:, 1];
    return append_col(s1, s2);
  }

  // The log Jacobian of to_sds, up to a constant.
  real log_slope_of_sds(vector u, data real width) {
    return sum(log1p_exp(u) / width + log_inv_logit(u));
  }
}

data {
  int<lower=1> P;              // The number of fixed effects.
  // The number of distinct entries in a symmetric cross-product of [X, y].
  int<lower=1> T;
  // For each place in a cross-product of [X, y], this says which distinct entry it holds.
  array[(P + 1) * (P + 1)] int<lower=1, upper=T> triangle;
  // The coefficients' prior, written as further rows of [X, y], has this cross-product.
  matrix[P + 1, P + 1] prior_cross;
  vector[P] reference;         // The fit of these rough coefficients is taken out of y in the sums.
  matrix[P, P] to_beta;        // This turns coefficients on the orthogonal columns into those on X.
  real residual_scale;         // The scale of sigma's prior.
  real response_scale;         // The response's sd on the scale of the linear predictor.
  matrix[P, P] prior_rows;     // The coefficients' default prior is independent along these rows.
  vector[P] prior_centre;      // The centre of the coefficients' prior along prior_rows.
  real prior_sd;               // The sd of the coefficients' prior along prior_rows.
  int<lower=1> N;              // The number of rows.
  matrix[N, P] X;              // The columns of the fixed effects.
  vector[N] y;                 // The response, score.
  vector[2] map_scale_schid;   // The scale that to_sds takes for (1 + baseline | schid).
  real map_width_schid;        // The width that to_sds takes for (1 + baseline | schid).
  int<lower=1> J_schid;        // The number of levels of schid.
  array[2, 2] vector[J_schid] R_schid;  // R'R is Z'Z in each level of schid.
  // The cross-product of what a regression in each schid leaves of [X, y].
  matrix[P + 1, P + 1] within_schid;
  // Each column is what one element of inverse_schid adds to the cross-product.
  matrix[T, J_schid * 3] terms_schid;
  int<lower=1> J_distid;       // The number of levels of distid.
  array[J_schid] int<lower=1, upper=J_distid> parent_schid;  // Each schid's distid.
  matrix[J_schid * 2, P + 1] D_schid;  // Q'[X, y] in each level of schid.
  // Q'Z in each level of schid, for the factors that it lies in.
  array[2, 2] vector[J_schid] outer_schid;
  matrix[2, 2] basis_schid;    // The columns of (1 + baseline | schid), times this, are orthogonal.
  array[N] int<lower=1, upper=J_schid> level_schid;  // Each row's schid.
  matrix[N, 2] Z_schid;        // The columns of (1 + baseline | schid).
  vector[2] map_scale_distid;  // The scale that to_sds takes for (1 + baseline | distid).
  real map_width_distid;       // The width that to_sds takes for (1 + baseline | distid).
  // This counts the links, which each add an element of inverse_schid to a distid.
  int<lower=1> links_distid;
  array[links_distid] int<lower=1> entry_distid;  // Each link's element of inverse_schid.
  // Z'[Z, X, y] in each distid, from what a regression in each schid leaves.
  matrix[J_distid, (P + 3) * 2] inner_distid;
  // Each column is what one link adds to its distid's sums.
  matrix[(P + 3) * 2, links_distid] shares_distid;
  array[J_distid] int<lower=1, upper=links_distid> last_distid;  // Each distid's last link.
  // The columns of (1 + baseline | distid), times this, are orthogonal.
  matrix[2, 2] basis_distid;
  array[N] int<lower=1, upper=J_distid> level_distid;  // Each row's distid.
  matrix[N, 2] Z_distid;       // The columns of (1 + baseline | distid).
}

parameters {
  real<lower=0> sigma;           // The residual sd.
  vector[P] raw_beta;            // The standardised fixed effects.
  // to_sds turns this into the sds of (1 + baseline | schid), on orthogonalised columns.
  vector[2] unbounded_schid;
  // The Cholesky factor of the correlations in (1 + baseline | schid).
  cholesky_factor_corr[2] L_schid_ortho;
  matrix[J_schid, 2] z_schid;    // The standardised effects of schid.
  // to_sds turns this into the sds of (1 + baseline | distid), on orthogonalised columns.
  vector[2] unbounded_distid;
  // The Cholesky factor of the correlations in (1 + baseline | distid).
  cholesky_factor_corr[2] L_distid_ortho;
  matrix[J_distid, 2] z_distid;  // The standardised effects of distid.
}

transformed parameters {
  // Lambda times its transpose is the covariance of (1 + baseline | schid), on orthogonalised
  // columns.
  vector[2] sd_schid_ortho = to_sds(unbounded_schid, map_scale_schid, map_width_schid);
  matrix[2, 2] Lambda_schid = diag_pre_multiply(sd_schid_ortho, L_schid_ortho);

  // Lambda times its transpose is the covariance of (1 + baseline | distid), on orthogonalised
  // columns.
  vector[2] sd_distid_ortho = to_sds(unbounded_distid, map_scale_distid, map_width_distid);
  matrix[2, 2] Lambda_distid = diag_pre_multiply(sd_distid_ortho, L_distid_ortho);

  // The block below works these out.
  matrix[J_schid, 2] b_schid;
  matrix[J_distid, 2] b_distid;
  vector[P] beta;
  real log_jacobian;
  real log_effects_prior;

  {
    vector[P + 1] to_residual;

    // The elimination takes each Lambda in units of sigma.
    matrix[2, 2] relative_schid = Lambda_schid / sigma;
    matrix[2, 2] relative_distid = Lambda_distid / sigma;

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
    matrix[J_distid, (P + 3) * 2] sums_distid = inner_distid
        + multiply_runs(shares_distid, linked_distid, last_distid);
    matrix[J_distid, 3] M_distid = factorise_distid(sums_distid, relative_distid, J_distid, P);
    matrix[J_distid * 2, P + 1] G_distid = project_distid(sums_distid, relative_distid, M_distid,
        J_distid, P);
    real logdet_distid = sum(log(M_distid[:, 1] .* M_distid[:, 3]));
    cross_schid -= tcrossprod(G_distid');

    // The fixed effects are their approximate mean plus raw_beta on their approximate scale.
    matrix[P + 1, P + 1] factor = cholesky_decompose(cross_schid / square(sigma) + prior_cross);
    vector[P] coef = mdivide_right_tri_low(factor[P + 1, 1:P] + raw_beta', factor[1:P, 1:P])';
    to_residual = append_row(-coef, 1);
    beta = reference + to_beta * coef;

    // Each distid's effects are their conditional mean plus z on their conditional scale.
    matrix[J_distid, 2] v_distid = effects_distid(G_distid, to_residual, M_distid, sigma, z_distid,
        J_distid);
    b_distid = v_distid * (basis_distid * relative_distid)';

    // Each schid's effects are their conditional mean plus z on their conditional scale.
    matrix[J_schid, 2] above_schid = (v_distid * relative_distid')[parent_schid];
    matrix[J_schid, 2] d_schid = to_matrix(D_schid * to_residual, J_schid, 2);
    vector[J_schid] rest1_schid = d_schid[:, 1] - outer_schid[1, 1] .* above_schid[:, 1]
        - outer_schid[1, 2] .* above_schid[:, 2];
    vector[J_schid] rest2_schid = d_schid[:, 2] - outer_schid[2, 1] .* above_schid[:, 1]
        - outer_schid[2, 2] .* above_schid[:, 2];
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
    log_effects_prior = -0.5 * ((dot_self(to_vector(v_distid))
        + dot_self(to_vector(v_schid))) / square(sigma));
  }
}

model {
  // These are the priors.
  sigma ~ student_t(3, 0, residual_scale);
  sd_schid_ortho ~ student_t(3, 0, response_scale);
  L_schid_ortho ~ lkj_corr_cholesky(2);
  sd_distid_ortho ~ student_t(3, 0, response_scale);
  L_distid_ortho ~ lkj_corr_cholesky(2);
  prior_rows * beta ~ normal(prior_centre, prior_sd);
  target += log_effects_prior;

  // These are the log Jacobians of the changes of variables.
  target += log_slope_of_sds(unbounded_schid, map_width_schid);
  target += log_slope_of_sds(unbounded_distid, map_width_distid);
  target += log_jacobian;

  // This is the likelihood.
  vector[N] eta = X * beta;
  eta += b_schid[level_schid, 1] + Z_schid[:, 2] .* b_schid[level_schid, 2];
  eta += b_distid[level_distid, 1] + Z_distid[:, 2] .* b_distid[level_distid, 2];
  y ~ normal(eta, sigma);
}

generated quantities {
  // The summary reports these for (1 + baseline | schid).
  matrix[2, 2] Sigma_schid = tcrossprod(basis_schid * Lambda_schid);
  vector[2] sd_schid = sqrt(diagonal(Sigma_schid));
  matrix[2, 2] cor_schid = quad_form_diag(Sigma_schid, inv(sd_schid));

  // The summary reports these for (1 + baseline | distid).
  matrix[2, 2] Sigma_distid = tcrossprod(basis_distid * Lambda_distid);
  vector[2] sd_distid = sqrt(diagonal(Sigma_distid));
  matrix[2, 2] cor_distid = quad_form_diag(Sigma_distid, inv(sd_distid));
}
