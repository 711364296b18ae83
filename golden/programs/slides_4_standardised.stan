// score ~ baseline * sch_treatment + dist_ses + (baseline|schid) + (sch_treatment|distid)
// gaussian family, identity link. Written by lmer2stan.
//
// Standardised form: the effects are sampled as z, which a normal approximation makes
// nearly independent of the sds. That is only a change of variables: the posterior is
// exact. In the approximation's sums, X is orthogonal and y is a working response.
//
// In each level Z = QR and U = R * Lambda. A name such as U21 is that entry for all levels.
// Going back down, d is the projected residual, v the standard effects and e = Lambda * v.
//
// beta: (Intercept), baseline, sch_treatment, dist_ses, baseline:sch_treatment
// b_schid: (Intercept), baseline
// b_distid: (Intercept), sch_treatment

functions {
  // Row k is the product of B and x over their k-th run, which ends at last[k].
  matrix multiply_runs(data matrix B, vector x, data array[] int last) {
    matrix[rows(B), size(last)] products;
    for (k in 1:size(last)) {
      int first = k == 1 ? 1 : last[k - 1] + 1;
      products[:, k] = B[:, first:last[k]] * x[first:last[k]];
    }
    return products';
  }
}

data {
  int<lower=1> P;                                  // fixed effects
  int<lower=1> T;                                  // distinct entries in a cross-product of [X, y]
  array[(P + 1) * (P + 1)] int<lower=1, upper=T> triangle;  // which goes where
  // the coefficients' prior as rows of [X, y], squared
  matrix[P + 1, P + 1] prior_cross;
  // rough coefficients, whose fit is taken out of y
  vector[P] anchor;
  // from coefficients on the orthogonal columns to beta
  matrix[P, P] to_beta;
  real unit;                                       // scale of the group sds' default prior
  real residual_scale;                             // scale of sigma's default prior
  // the coefficients' default prior is independent along these rows
  matrix[P, P] prior_rows;
  vector[P] prior_centre;                          // its centre
  real prior_sd;                                   // its sd
  int<lower=1> N;                                  // observations
  matrix[N, P] X;                                  // fixed-effects design
  vector[N] y;                                     // score
  vector[2] knee_schid;                            // around here the sds' map is linear
  real bend_schid;                                 // how slowly it turns exponential
  int<lower=1> J_schid;                            // levels of schid
  array[2, 2] vector[J_schid] R_schid;             // R'R = Z'Z, from a QR per level
  // cross-product of what the levels' own regressions leave of [X, y]
  matrix[P + 1, P + 1] within_schid;
  // what each entry of an inverse V adds to that cross-product
  matrix[T, J_schid * 3] pieces_schid;
  int<lower=1> J_distid;                           // levels of distid
  array[J_schid] int<lower=1, upper=J_distid> parent_schid;  // each level's distid
  matrix[J_schid * 2, P + 1] D_schid;              // Q'[X, y] of each level
  array[2, 2] vector[J_schid] outer_schid;         // Q'Z of each level, for the blocks above
  // makes the columns of (1 + baseline | schid) orthogonal
  matrix[2, 2] basis_schid;
  array[N] int<lower=1, upper=J_schid> level_schid;  // each observation's schid
  matrix[N, 2] Z_schid;                            // design of (1 + baseline | schid)
  vector[2] knee_distid;                           // around here the sds' map is linear
  real bend_distid;                                // how slowly it turns exponential
  int<lower=1> links_distid;                       // entries of an inverse V that add to them
  array[links_distid] int<lower=1> entry_distid;   // which entries
  // entries of A = Z'Z and C = Z'[X, y] within the levels of schid
  matrix[J_distid, 3 + 2 * (P + 1)] inner_distid;
  matrix[3 + 2 * (P + 1), links_distid] shares_distid;  // what they add
  array[J_distid] int<lower=1, upper=links_distid> last_distid;  // each level's last link
  // makes the columns of (1 + sch_treatment | distid) orthogonal
  matrix[2, 2] basis_distid;
  array[N] int<lower=1, upper=J_distid> level_distid;  // each observation's distid
  matrix[N, 2] Z_distid;                           // design of (1 + sch_treatment | distid)
}

parameters {
  real<lower=0> sigma;                     // residual sd
  vector[P] raw_beta;                      // standardised fixed effects
  // unbounded sds of (1 + baseline | schid), on orthogonal columns
  vector[2] free_schid;
  cholesky_factor_corr[2] L_schid_ortho;   // Cholesky factor of their correlations
  matrix[J_schid, 2] z_schid;              // standardised effects of schid
  // unbounded sds of (1 + sch_treatment | distid), on orthogonal columns
  vector[2] free_distid;
  cholesky_factor_corr[2] L_distid_ortho;  // Cholesky factor of their correlations
  matrix[J_distid, 2] z_distid;            // standardised effects of distid
}

transformed parameters {
  vector[2] sd_schid_ortho = knee_schid .* expm1(log1p_exp(free_schid) / bend_schid);
  matrix[2, 2] Lambda_schid = diag_pre_multiply(sd_schid_ortho, L_schid_ortho);
  vector[2] sd_distid_ortho = knee_distid .* expm1(log1p_exp(free_distid) / bend_distid);
  matrix[2, 2] Lambda_distid = diag_pre_multiply(sd_distid_ortho, L_distid_ortho);
  matrix[J_schid, 2] b_schid;
  matrix[J_distid, 2] b_distid;
  vector[P] beta;
  real log_jacobian;
  real effects_lp;
  {
    vector[P + 1] given;

    // Covariance factors in units of sigma
    matrix[2, 2] relative_schid = Lambda_schid / sigma;
    matrix[2, 2] relative_distid = Lambda_distid / sigma;

    // Eliminate schid: V and M are Cholesky factors of I + UU' and I + U'U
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
    real logdet_schid = sum(log(M11_schid .* M22_schid));
    vector[J_schid] W11_schid = inv(V11_schid);
    vector[J_schid] W21_schid = -(V21_schid .* W11_schid) ./ V22_schid;
    vector[J_schid] W22_schid = inv(V22_schid);
    vector[J_schid * 3] inverse_schid = to_vector([(square(W11_schid) + square(W21_schid))',
        (W22_schid .* W21_schid)', square(W22_schid)']);
    matrix[P + 1, P + 1] cross_schid = within_schid
        + to_matrix((pieces_schid * inverse_schid)[triangle], P + 1, P + 1);

    // Eliminate distid: M is the Cholesky factor of I + Lambda' A Lambda
    vector[links_distid] linked_distid = inverse_schid[entry_distid];
    matrix[J_distid, 3 + 2 * (P + 1)] sums_distid = inner_distid
        + multiply_runs(shares_distid, linked_distid, last_distid);
    vector[J_distid] A11_distid = sums_distid[:, 1];
    vector[J_distid] A12_distid = sums_distid[:, 2];
    vector[J_distid] A22_distid = sums_distid[:, 3];
    matrix[J_distid, P + 1] C1_distid = block(sums_distid, 1, 4, rows(sums_distid), P + 1);
    matrix[J_distid, P + 1] C2_distid = block(sums_distid, 1, 4 + P + 1, rows(sums_distid), P + 1);
    vector[J_distid] H11_distid = relative_distid[1, 1] * A11_distid
        + relative_distid[2, 1] * A12_distid;
    vector[J_distid] H12_distid = relative_distid[1, 1] * A12_distid
        + relative_distid[2, 1] * A22_distid;
    vector[J_distid] H21_distid = relative_distid[2, 2] * A12_distid;
    vector[J_distid] H22_distid = relative_distid[2, 2] * A22_distid;
    vector[J_distid] M11_distid = sqrt(1 + relative_distid[1, 1] * H11_distid
        + relative_distid[2, 1] * H12_distid);
    vector[J_distid] M21_distid = (relative_distid[1, 1] * H21_distid
        + relative_distid[2, 1] * H22_distid) ./ M11_distid;
    vector[J_distid] M22_distid = sqrt(1 + relative_distid[2, 2] * H22_distid - square(M21_distid));
    matrix[J_distid, P + 1] G1_distid = (relative_distid[1, 1] * C1_distid
        + relative_distid[2, 1] * C2_distid) ./ rep_matrix(M11_distid, P + 1);
    matrix[J_distid, P + 1] G2_distid = (relative_distid[2, 2] * C2_distid
        - rep_matrix(M21_distid, P + 1) .* G1_distid) ./ rep_matrix(M22_distid, P + 1);
    cross_schid -= tcrossprod(G1_distid') + tcrossprod(G2_distid');
    real logdet_distid = sum(log(M11_distid .* M22_distid));

    // Fixed effects
    matrix[P + 1, P + 1] root = cholesky_decompose(cross_schid / square(sigma) + prior_cross);
    vector[P] coef = mdivide_right_tri_low(root[P + 1, 1:P] + raw_beta', root[1:P, 1:P])';
    given = append_row(-coef, 1);
    beta = anchor + to_beta * coef;

    // Effects of distid, a row per level
    vector[J_distid] v2_distid = (G2_distid * given + sigma * z_distid[:, 2]) ./ M22_distid;
    vector[J_distid] v1_distid = (G1_distid * given + sigma * z_distid[:, 1]
        - M21_distid .* v2_distid) ./ M11_distid;
    vector[J_distid] e1_distid = relative_distid[1, 1] * v1_distid;
    vector[J_distid] e2_distid = relative_distid[2, 1] * v1_distid
        + relative_distid[2, 2] * v2_distid;
    b_distid[:, 1] = basis_distid[1, 1] * e1_distid + basis_distid[1, 2] * e2_distid;
    b_distid[:, 2] = basis_distid[2, 2] * e2_distid;

    // Effects of schid, a row per level
    vector[J_schid] above1_schid = e1_distid[parent_schid];
    vector[J_schid] above2_schid = e2_distid[parent_schid];
    matrix[J_schid, 2] d_schid = to_matrix(D_schid * given, J_schid, 2);
    vector[J_schid] rest1_schid = d_schid[:, 1] - outer_schid[1, 1] .* above1_schid
        - outer_schid[1, 2] .* above2_schid;
    vector[J_schid] rest2_schid = d_schid[:, 2] - outer_schid[2, 1] .* above1_schid
        - outer_schid[2, 2] .* above2_schid;
    vector[J_schid] u1_schid = (U11_schid .* rest1_schid + U21_schid .* rest2_schid) ./ M11_schid;
    vector[J_schid] u2_schid = (U22_schid .* rest2_schid - M21_schid .* u1_schid) ./ M22_schid;
    vector[J_schid] v2_schid = (u2_schid + sigma * z_schid[:, 2]) ./ M22_schid;
    vector[J_schid] v1_schid = (u1_schid + sigma * z_schid[:, 1]
        - M21_schid .* v2_schid) ./ M11_schid;
    vector[J_schid] e1_schid = relative_schid[1, 1] * v1_schid;
    vector[J_schid] e2_schid = relative_schid[2, 1] * v1_schid + relative_schid[2, 2] * v2_schid;
    b_schid[:, 1] = basis_schid[1, 1] * e1_schid + basis_schid[1, 2] * e2_schid;
    b_schid[:, 2] = basis_schid[2, 2] * e2_schid;

    // Of the map from the sampled variables
    log_jacobian = -(logdet_schid + logdet_distid) - sum(log(head(diagonal(root), P)));

    // The standard effects' normal prior
    effects_lp = -0.5 * ((dot_self(v1_distid) + dot_self(v2_distid) + dot_self(v1_schid)
        + dot_self(v2_schid)) / square(sigma));
  }
}

model {
  // Priors
  sd_schid_ortho ~ student_t(3, 0, unit);
  target += sum(log1p_exp(free_schid) / bend_schid + log_inv_logit(free_schid));
  L_schid_ortho ~ lkj_corr_cholesky(2);
  sd_distid_ortho ~ student_t(3, 0, unit);
  target += sum(log1p_exp(free_distid) / bend_distid + log_inv_logit(free_distid));
  L_distid_ortho ~ lkj_corr_cholesky(2);
  sigma ~ student_t(3, 0, residual_scale);
  prior_rows * beta ~ normal(prior_centre, prior_sd);
  target += effects_lp + log_jacobian;

  // Likelihood
  vector[N] eta = X * beta;
  eta += b_schid[level_schid, 1] + Z_schid[:, 2] .* b_schid[level_schid, 2];
  eta += b_distid[level_distid, 1] + Z_distid[:, 2] .* b_distid[level_distid, 2];
  y ~ normal(eta, sigma);
}

generated quantities {
  matrix[2, 2] Sigma_schid = tcrossprod(basis_schid * Lambda_schid);
  vector[2] sd_schid = sqrt(diagonal(Sigma_schid));
  matrix[2, 2] cor_schid = quad_form_diag(Sigma_schid, inv(sd_schid));
  matrix[2, 2] Sigma_distid = tcrossprod(basis_distid * Lambda_distid);
  vector[2] sd_distid = sqrt(diagonal(Sigma_distid));
  matrix[2, 2] cor_distid = quad_form_diag(Sigma_distid, inv(sd_distid));
}
