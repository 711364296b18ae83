// score ~ baseline * dist_ses + (baseline|schid) + (1|distid)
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
// beta holds (Intercept), baseline, dist_ses, baseline:dist_ses.
// b_schid holds (Intercept), baseline.
// b_distid holds (Intercept).
//
// This is the integrated form. The effects are normal, so they are integrated out exactly and drawn
// afterwards.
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

  // The log Jacobian of to_sds, up to a constant.
  real log_slope_of_sds(vector u, data real width) {
    return sum(log1p_exp(u) / width + log_inv_logit(u));
  }

  // The log Jacobian of to_sd, up to a constant.
  real log_slope_of_sd(real u, data real width) {
    return log1p_exp(u) / width + log_inv_logit(u);
  }

  // Factorises I + UU' as VV' in each level of schid. The result holds the sum of the log
  // determinants of V, then the lower triangles of the inverses of VV'.
  vector eliminate_schid(matrix relative_schid, data array[,] vector R_schid, int J_schid) {
    vector[J_schid] U11 = relative_schid[1, 1] * R_schid[1, 1];
    vector[J_schid] U21 = relative_schid[1, 1] * R_schid[2, 1]
        + relative_schid[2, 1] * R_schid[2, 2];
    vector[J_schid] U22 = relative_schid[2, 2] * R_schid[2, 2];
    vector[J_schid] V11 = sqrt(1 + square(U11));
    vector[J_schid] V21 = U21 .* U11 ./ V11;
    vector[J_schid] V22 = sqrt(1 + square(U21) + square(U22) - square(V21));
    vector[J_schid] W11 = inv(V11);
    vector[J_schid] W21 = -(V21 .* W11) ./ V22;
    vector[J_schid] W22 = inv(V22);
    return append_row(sum(log(V11 .* V22)),
        to_vector([(square(W11) + square(W21))', (W22 .* W21)', square(W22)']));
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
  vector effects_distid(matrix G_distid, vector to_residual, vector z_distid, vector M_distid,
      real sigma, int J_distid) {
    vector[J_distid] u = G_distid * to_residual;
    return (u + sigma * z_distid) ./ M_distid;
  }

  // The standard effects of schid, given standard normal z. They have the precision I + U'U = MM',
  // and d holds each level's projected residuals.
  matrix effects_schid(matrix relative_schid, vector to_residual, vector above_schid,
      matrix z_schid, data array[,] vector R_schid, data matrix D_schid,
      data array[,] vector outer_schid, real sigma, int J_schid) {
    vector[J_schid] U11 = relative_schid[1, 1] * R_schid[1, 1];
    vector[J_schid] U21 = relative_schid[1, 1] * R_schid[2, 1]
        + relative_schid[2, 1] * R_schid[2, 2];
    vector[J_schid] U22 = relative_schid[2, 2] * R_schid[2, 2];
    vector[J_schid] M11 = sqrt(1 + square(U11) + square(U21));
    vector[J_schid] M21 = U22 .* U21 ./ M11;
    vector[J_schid] M22 = sqrt(1 + square(U22) - square(M21));
    matrix[J_schid, 2] d = to_matrix(D_schid * to_residual, J_schid, 2);
    vector[J_schid] rest1 = d[:, 1] - outer_schid[1, 1] .* above_schid;
    vector[J_schid] rest2 = d[:, 2] - outer_schid[2, 1] .* above_schid;
    vector[J_schid] u1 = (U11 .* rest1 + U21 .* rest2) ./ M11;
    vector[J_schid] u2 = (U22 .* rest2 - M21 .* u1) ./ M22;
    vector[J_schid] s2 = (u2 + sigma * z_schid[:, 2]) ./ M22;
    vector[J_schid] s1 = (u1 + sigma * z_schid[:, 1] - M21 .* s2) ./ M11;
    return append_col(s1, s2);
  }
}

data {
  real residual_scale;        // The scale of sigma's prior.
  real response_scale;        // The response's sd on the scale of the linear predictor.
  int<lower=1> P;             // The number of fixed effects.
  // The number of distinct entries in a symmetric cross-product of [X, y].
  int<lower=1> T;
  // For each place in a cross-product of [X, y], this says which distinct entry it holds.
  array[(P + 1) * (P + 1)] int<lower=1, upper=T> triangle;
  // The coefficients' prior, written as further rows of [X, y], has this cross-product.
  matrix[P + 1, P + 1] prior_cross;
  int<lower=1> N;             // The number of rows.
  int<lower=0, upper=1> draw_effects;  // With 0, the group effects are not drawn.
  vector[P] reference;        // The fit of these rough coefficients is taken out of y in the sums.
  matrix[P, P] to_beta;       // This turns coefficients on the orthogonal columns into those on X.
  vector[2] map_scale_schid;  // The scale that to_sds takes for (1 + baseline | schid).
  real map_width_schid;       // The width that to_sds takes for (1 + baseline | schid).
  int<lower=1> J_schid;       // The number of levels of schid.
  array[2, 2] vector[J_schid] R_schid;  // R'R is Z'Z in each level of schid.
  // The cross-product of what a regression in each schid leaves of [X, y].
  matrix[P + 1, P + 1] within_schid;
  // Each column is what one element of inverse_schid adds to the cross-product.
  matrix[T, J_schid * 3] terms_schid;
  matrix[2, 2] basis_schid;   // The columns of (1 + baseline | schid), times this, are orthogonal.
  int<lower=1> J_distid;      // The number of levels of distid.
  array[J_schid] int<lower=1, upper=J_distid> parent_schid;  // Each schid's distid.
  matrix[J_schid * 2, P + 1] D_schid;  // Q'[X, y] in each level of schid.
  // Q'Z in each level of schid, for the factors that it lies in.
  array[2, 1] vector[J_schid] outer_schid;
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
}

parameters {
  real<lower=0> sigma;        // The residual sd.
  // to_sds turns this into the sds of (1 + baseline | schid), on orthogonalised columns.
  vector[2] unbounded_schid;
  // The Cholesky factor of the correlations in (1 + baseline | schid).
  cholesky_factor_corr[2] L_schid_ortho;
  real unbounded_distid;      // to_sd turns this into the sd of (1 | distid).
}

transformed parameters {
  // Lambda times its transpose is the covariance of (1 + baseline | schid), on orthogonalised
  // columns.
  vector[2] sd_schid_ortho = to_sds(unbounded_schid, map_scale_schid, map_width_schid);
  matrix[2, 2] Lambda_schid = diag_pre_multiply(sd_schid_ortho, L_schid_ortho);

  // The effects of (1 | distid) vary this much between levels.
  real sd_distid = to_sd(unbounded_distid, map_scale_distid, map_width_distid);
}

model {
  // These are the priors.
  sigma ~ student_t(3, 0, residual_scale);
  sd_schid_ortho ~ student_t(3, 0, response_scale);
  L_schid_ortho ~ lkj_corr_cholesky(2);
  sd_distid ~ student_t(3, 0, response_scale);

  // These are the log Jacobians of the changes of variables.
  target += log_slope_of_sds(unbounded_schid, map_width_schid);
  target += log_slope_of_sd(unbounded_distid, map_width_distid);

  // The elimination takes each Lambda in units of sigma.
  matrix[2, 2] relative_schid = Lambda_schid / sigma;
  real relative_distid = sd_distid / sigma;

  // Eliminate the effects of schid.
  vector[J_schid * 3 + 1] found_schid = eliminate_schid(relative_schid, R_schid, J_schid);
  real logdet_schid = found_schid[1];
  vector[J_schid * 3] inverse_schid = found_schid[2:];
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

  // Eliminate the fixed effects, together with their prior.
  matrix[P + 1, P + 1] factor = cholesky_decompose(cross_schid / square(sigma) + prior_cross);

  // This is the likelihood, with all effects integrated out.
  target += -0.5 * square(factor[P + 1, P + 1]) - N * log(sigma) - (logdet_schid + logdet_distid)
      - sum(log(head(diagonal(factor), P)));
}

generated quantities {
  // The summary reports these for (1 + baseline | schid).
  matrix[2, 2] Sigma_schid = tcrossprod(basis_schid * Lambda_schid);
  vector[2] sd_schid = sqrt(diagonal(Sigma_schid));
  matrix[2, 2] cor_schid = quad_form_diag(Sigma_schid, inv(sd_schid));

  // The block below draws these.
  vector[P] beta;
  matrix[J_schid * draw_effects, 2] b_schid;
  vector[J_distid * draw_effects] b_distid;

  {
    // The elimination takes each Lambda in units of sigma.
    matrix[2, 2] relative_schid = Lambda_schid / sigma;
    real relative_distid = sd_distid / sigma;

    // Eliminate the effects of schid.
    vector[J_schid * 3 + 1] found_schid = eliminate_schid(relative_schid, R_schid, J_schid);
    vector[J_schid * 3] inverse_schid = found_schid[2:];
    matrix[P + 1, P + 1] cross_schid = remaining_cross(within_schid, terms_schid, inverse_schid,
        triangle);

    // Eliminate the effects of distid.
    vector[links_distid] linked_distid = inverse_schid[entry_distid];
    matrix[J_distid, P + 2] sums_distid = inner_distid
        + multiply_runs(shares_distid, linked_distid, last_distid);
    vector[J_distid] M_distid = factorise_distid(sums_distid, relative_distid, J_distid);
    matrix[J_distid, P + 1] G_distid = project_distid(sums_distid, relative_distid, M_distid,
        J_distid, P);
    cross_schid -= tcrossprod(G_distid');

    // Eliminate the fixed effects, together with their prior.
    matrix[P + 1, P + 1] factor = cholesky_decompose(cross_schid / square(sigma) + prior_cross);

    // Draw the fixed effects from their exact conditional posterior.
    vector[P] coef = mdivide_right_tri_low(factor[P + 1, 1:P]
        + to_row_vector(normal_rng(zeros_vector(P), 1)), factor[1:P, 1:P])';
    beta = reference + to_beta * coef;

    if (draw_effects) {
      vector[P + 1] to_residual = append_row(-coef, 1);

      // Standard normals turn into exact draws of the effects.
      matrix[J_schid, 2] z_schid = to_matrix(normal_rng(zeros_vector(J_schid * 2), 1), J_schid, 2);
      vector[J_distid] z_distid = to_vector(normal_rng(zeros_vector(J_distid), 1));

      // Each distid's effects are their conditional mean plus z on their conditional scale.
      vector[J_distid] v_distid = effects_distid(G_distid, to_residual, z_distid, M_distid, sigma,
          J_distid);
      b_distid = relative_distid * v_distid;

      // Each schid's effects are their conditional mean plus z on their conditional scale.
      vector[J_schid] above_schid = (relative_distid * v_distid)[parent_schid];
      matrix[J_schid, 2] v_schid = effects_schid(relative_schid, to_residual, above_schid, z_schid,
          R_schid, D_schid, outer_schid, sigma, J_schid);
      b_schid = v_schid * (basis_schid * relative_schid)';
    }
  }
}
