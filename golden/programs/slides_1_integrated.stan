// score ~ baseline + (1|schid) + (1|distid)
// gaussian family, identity link. Written by lmer2stan.
//
// Integrated form: normal effects are integrated out exactly, and drawn afterwards.
// The data are weighted sums, in which X has orthogonal columns and y is the response
// less a rough fit.
//
// In each level Z = QR and U = R * Lambda. A name such as U21 is that entry for all levels.
// Going back down, d is the projected residual, v the standard effects and e = Lambda * v.
//
// beta: (Intercept), baseline
// b_schid: (Intercept)
// b_distid: (Intercept)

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
  real unit;                                      // scale of the group sds' default prior
  real residual_scale;                            // scale of sigma's default prior
  int<lower=1> P;                                 // fixed effects
  int<lower=1> T;                                 // distinct entries in a cross-product of [X, y]
  array[(P + 1) * (P + 1)] int<lower=1, upper=T> triangle;  // which goes where
  // the coefficients' prior as rows of [X, y], squared
  matrix[P + 1, P + 1] prior_cross;
  int<lower=1> N;                                 // observations
  int<lower=0, upper=1> draw_effects;             // 0 leaves the group effects out
  vector[P] anchor;                               // rough coefficients, whose fit is taken out of y
  // from coefficients on the orthogonal columns to beta
  matrix[P, P] to_beta;
  real knee_schid;                                // around here the sds' map is linear
  real bend_schid;                                // how slowly it turns exponential
  real R_schid;                                   // R'R = Z'Z, the same in every level
  int<lower=1> J_schid;                           // levels of schid
  // cross-product of what the levels' own regressions leave of [X, y]
  matrix[P + 1, P + 1] within_schid;
  // what each entry of an inverse V adds to that cross-product
  matrix[T, 1] pieces_schid;
  int<lower=1> J_distid;                          // levels of distid
  array[J_schid] int<lower=1, upper=J_distid> parent_schid;  // each level's distid
  matrix[J_schid, P + 1] D_schid;                 // Q'[X, y] of each level
  array[1, 1] vector[J_schid] outer_schid;        // Q'Z of each level, for the blocks above
  real knee_distid;                               // around here the sds' map is linear
  real bend_distid;                               // how slowly it turns exponential
  int<lower=1> links_distid;                      // entries of an inverse V that add to them
  array[links_distid] int<lower=1> entry_distid;  // which entries
  // entries of A = Z'Z and C = Z'[X, y] within the levels of schid
  matrix[J_distid, 1 + P + 1] inner_distid;
  matrix[1 + P + 1, links_distid] shares_distid;  // what they add
  array[J_distid] int<lower=1, upper=links_distid> last_distid;  // each level's last link
}

parameters {
  real<lower=0> sigma;  // residual sd
  real free_schid;      // unbounded sd of (1 | schid)
  real free_distid;     // unbounded sd of (1 | distid)
}

transformed parameters {
  real sd_schid = knee_schid * expm1(log1p_exp(free_schid) / bend_schid);
  real sd_distid = knee_distid * expm1(log1p_exp(free_distid) / bend_distid);
}

model {
  // Priors
  sd_schid ~ student_t(3, 0, unit);
  target += log1p_exp(free_schid) / bend_schid + log_inv_logit(free_schid);
  sd_distid ~ student_t(3, 0, unit);
  target += log1p_exp(free_distid) / bend_distid + log_inv_logit(free_distid);
  sigma ~ student_t(3, 0, residual_scale);

  // Covariance factors in units of sigma
  real relative_schid = sd_schid / sigma;
  real relative_distid = sd_distid / sigma;

  // Eliminate schid: V and M are Cholesky factors of I + UU' and I + U'U
  real U_schid = R_schid * relative_schid;
  real V_schid = sqrt(1 + square(U_schid));
  real logdet_schid = J_schid * log(V_schid);
  real W_schid = inv(V_schid);
  vector[1] inverse_schid = [square(W_schid)]';
  matrix[P + 1, P + 1] cross_schid = within_schid
      + to_matrix((pieces_schid * inverse_schid)[triangle], P + 1, P + 1);

  // Eliminate distid: M is the Cholesky factor of I + Lambda' A Lambda
  vector[links_distid] linked_distid = inverse_schid[entry_distid];
  matrix[J_distid, 1 + P + 1] sums_distid = inner_distid
      + multiply_runs(shares_distid, linked_distid, last_distid);
  vector[J_distid] A_distid = sums_distid[:, 1];
  matrix[J_distid, P + 1] C_distid = block(sums_distid, 1, 2, rows(sums_distid), P + 1);
  vector[J_distid] H_distid = relative_distid * A_distid;
  vector[J_distid] M_distid = sqrt(1 + relative_distid * H_distid);
  matrix[J_distid, P + 1] G_distid = (relative_distid * C_distid) ./ rep_matrix(M_distid, P + 1);
  cross_schid -= tcrossprod(G_distid');
  real logdet_distid = sum(log(M_distid));

  // Eliminate the fixed effects
  matrix[P + 1, P + 1] root = cholesky_decompose(cross_schid / square(sigma) + prior_cross);

  // Likelihood and the coefficients' prior, with all effects integrated out
  target += -0.5 * square(root[P + 1, P + 1]) - N * log(sigma) - (logdet_schid + logdet_distid)
      - sum(log(head(diagonal(root), P)));
}

generated quantities {
  vector[P] beta;
  vector[J_schid * draw_effects] b_schid;
  vector[J_distid * draw_effects] b_distid;
  {
    // Covariance factors in units of sigma
    real relative_schid = sd_schid / sigma;
    real relative_distid = sd_distid / sigma;

    // Eliminate schid: V and M are Cholesky factors of I + UU' and I + U'U
    real U_schid = R_schid * relative_schid;
    real V_schid = sqrt(1 + square(U_schid));
    real W_schid = inv(V_schid);
    vector[1] inverse_schid = [square(W_schid)]';
    matrix[P + 1, P + 1] cross_schid = within_schid
        + to_matrix((pieces_schid * inverse_schid)[triangle], P + 1, P + 1);

    // Eliminate distid: M is the Cholesky factor of I + Lambda' A Lambda
    vector[links_distid] linked_distid = inverse_schid[entry_distid];
    matrix[J_distid, 1 + P + 1] sums_distid = inner_distid
        + multiply_runs(shares_distid, linked_distid, last_distid);
    vector[J_distid] A_distid = sums_distid[:, 1];
    matrix[J_distid, P + 1] C_distid = block(sums_distid, 1, 2, rows(sums_distid), P + 1);
    vector[J_distid] H_distid = relative_distid * A_distid;
    vector[J_distid] M_distid = sqrt(1 + relative_distid * H_distid);
    matrix[J_distid, P + 1] G_distid = (relative_distid * C_distid) ./ rep_matrix(M_distid, P + 1);
    cross_schid -= tcrossprod(G_distid');

    // Eliminate the fixed effects
    matrix[P + 1, P + 1] root = cholesky_decompose(cross_schid / square(sigma) + prior_cross);

    // Draw the fixed effects
    vector[P] coef = mdivide_right_tri_low(root[P + 1, 1:P]
        + to_row_vector(normal_rng(zeros_vector(P), 1)), root[1:P, 1:P])';
    beta = anchor + to_beta * coef;

    // Draw the group effects
    if (draw_effects) {
      vector[J_schid] z_schid = to_vector(normal_rng(zeros_vector(J_schid), 1));
      vector[J_distid] z_distid = to_vector(normal_rng(zeros_vector(J_distid), 1));

      // Effects of distid, a row per level
      vector[J_distid] v_distid = (G_distid * append_row(-coef, 1) + sigma * z_distid) ./ M_distid;
      vector[J_distid] e_distid = relative_distid * v_distid;
      b_distid = e_distid;

      // Effects of schid, a row per level
      vector[J_schid] above_schid = e_distid[parent_schid];
      vector[J_schid] d_schid = D_schid * append_row(-coef, 1);
      vector[J_schid] rest_schid = d_schid - outer_schid[1, 1] .* above_schid;
      vector[J_schid] u_schid = U_schid * rest_schid / V_schid;
      vector[J_schid] v_schid = (u_schid + sigma * z_schid) / V_schid;
      vector[J_schid] e_schid = relative_schid * v_schid;
      b_schid = e_schid;
    }
  }
}
