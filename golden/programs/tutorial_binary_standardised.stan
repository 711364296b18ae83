// response ~ 1+RCType+dist+int+(1+RCType+dist+int|subj) + (1+RCType+dist+int|item)
// binomial family, logit link. Written by lmer2stan.
//
// Standardised form: the effects are sampled as z, which a normal approximation makes
// nearly independent of the sds. That is only a change of variables: the posterior is
// exact. In the approximation's sums, X is orthogonal and y is a working response.
//
// In each level Z = QR and U = R * Lambda. A name such as U21 is that entry for all levels.
// Going back down, d is the projected residual, v the standard effects and e = Lambda * v.
//
// beta: (Intercept), RCType, dist, int
// b_subj: (Intercept), RCType, dist, int
// b_item: (Intercept), RCType, dist, int

data {
  int<lower=1> P;                                  // fixed effects
  // combinations of X's columns that the groups can mimic; the sums have only these
  int<lower=1> S;
  int<lower=1> T;                                  // distinct entries in a cross-product of [X, y]
  array[(S + 1) * (S + 1)] int<lower=1, upper=T> triangle;  // which goes where
  // the coefficients' prior as rows of [X, y], squared
  matrix[S + 1, S + 1] prior_cross;
  vector[P] centre;                                // beta, if all group effects are 0
  matrix[P, P] spread;                             // a factor of its covariance
  // the coefficients' default prior is independent along these rows
  matrix[P, P] prior_rows;
  vector[P] prior_centre;                          // its centre
  int<lower=1> N;                                  // observations
  matrix[N, P] X;                                  // fixed-effects design
  array[N] int<lower=0, upper=1> y;                // response
  vector[4] knee_subj;                             // around here the sds' map is linear
  real bend_subj;                                  // how slowly it turns exponential
  int<lower=1> J_subj;                             // levels of subj
  matrix[4, 4] R_subj;                             // R'R = Z'Z, averaged over the levels
  // cross-product of what the levels' own regressions leave of [X, y]
  matrix[S + 1, S + 1] within_subj;
  // what each entry of an inverse V adds to that cross-product
  matrix[T, 16] pieces_subj;
  matrix[J_subj * 4, S + 1] D_subj;                // Q'[X, y] of each level
  // the Cholesky factor of the cross-product and the prior, if the sds are 0
  matrix[S + 1, S + 1] unswept_subj;
  // makes the columns of (1 + RCType + dist + int | subj) orthogonal
  matrix[4, 4] basis_subj;
  matrix[P, J_subj * 4] pull_subj;                 // how these effects displace beta
  array[N] int<lower=1, upper=J_subj> level_subj;  // each observation's subj
  matrix[N, 4] Z_subj;                             // design of (1 + RCType + dist + int | subj)
  vector[4] knee_item;                             // around here the sds' map is linear
  real bend_item;                                  // how slowly it turns exponential
  int<lower=1> J_item;                             // levels of item
  matrix[4, 4] R_item;                             // R'R = Z'Z, averaged over the levels
  // cross-product of what the levels' own regressions leave of [X, y]
  matrix[S + 1, S + 1] within_item;
  // what each entry of an inverse V adds to that cross-product
  matrix[T, 16] pieces_item;
  matrix[J_item * 4, S + 1] D_item;                // Q'[X, y] of each level
  // the Cholesky factor of the cross-product and the prior, if the sds are 0
  matrix[S + 1, S + 1] unswept_item;
  // makes the columns of (1 + RCType + dist + int | item) orthogonal
  matrix[4, 4] basis_item;
  matrix[P, J_item * 4] pull_item;                 // how these effects displace beta
  array[N] int<lower=1, upper=J_item> level_item;  // each observation's item
  matrix[N, 4] Z_item;                             // design of (1 + RCType + dist + int | item)
}

parameters {
  vector[P] raw_beta;                    // standardised fixed effects
  // unbounded sds of (1 + RCType + dist + int | subj), on orthogonal columns
  vector[4] free_subj;
  cholesky_factor_corr[4] L_subj_ortho;  // Cholesky factor of their correlations
  matrix[J_subj, 4] z_subj;              // standardised effects of subj
  // unbounded sds of (1 + RCType + dist + int | item), on orthogonal columns
  vector[4] free_item;
  cholesky_factor_corr[4] L_item_ortho;  // Cholesky factor of their correlations
  matrix[J_item, 4] z_item;              // standardised effects of item
}

transformed parameters {
  vector[4] sd_subj_ortho = knee_subj .* expm1(log1p_exp(free_subj) / bend_subj);
  matrix[4, 4] Lambda_subj = diag_pre_multiply(sd_subj_ortho, L_subj_ortho);
  vector[4] sd_item_ortho = knee_item .* expm1(log1p_exp(free_item) / bend_item);
  matrix[4, 4] Lambda_item = diag_pre_multiply(sd_item_ortho, L_item_ortho);
  matrix[J_subj, 4] b_subj;
  matrix[J_item, 4] b_item;
  vector[P] beta;
  real log_jacobian;
  real effects_lp;
  {
    // Eliminate subj: V is the Cholesky factor of I + UU'
    matrix[4, 4] U_subj = R_subj * Lambda_subj;
    matrix[4, 4] V_subj = cholesky_decompose(add_diag(tcrossprod(U_subj), 1));
    vector[16] inverse_subj = to_vector(tcrossprod(mdivide_left_tri_low(V_subj,
        identity_matrix(4))'));
    matrix[S + 1, S + 1] cross_subj = within_subj
        + to_matrix((pieces_subj * inverse_subj)[triangle], S + 1, S + 1);
    real logdet_subj = J_subj * sum(log(diagonal(V_subj)));

    // Eliminate item: V is the Cholesky factor of I + UU'
    matrix[4, 4] U_item = R_item * Lambda_item;
    matrix[4, 4] V_item = cholesky_decompose(add_diag(tcrossprod(U_item), 1));
    vector[16] inverse_item = to_vector(tcrossprod(mdivide_left_tri_low(V_item,
        identity_matrix(4))'));
    matrix[S + 1, S + 1] cross_item = within_item
        + to_matrix((pieces_item * inverse_item)[triangle], S + 1, S + 1);
    real logdet_item = J_item * sum(log(diagonal(V_item)));

    // Widen subj along what it shares with the fixed effects
    matrix[S + 1, S + 1] root_subj = cholesky_decompose(cross_subj + prior_cross);
    matrix[4, 4] Minv_subj = mdivide_left_tri_low(cholesky_decompose(add_diag(tcrossprod(U_subj'),
        1)), identity_matrix(4));
    matrix[4, 4] gain_subj = U_subj * Minv_subj';
    vector[S] shared_subj = (D_subj' * to_vector(z_subj * gain_subj'))[1:S];
    vector[S] coef_subj = mdivide_right_tri_low(root_subj[S + 1, 1:S]
        - mdivide_left_tri_low((root_subj + unswept_subj)[1:S, 1:S], shared_subj)',
        root_subj[1:S, 1:S])';

    // Effects of subj, a row per level
    matrix[J_subj, 4] d_subj = to_matrix(D_subj * append_row(-coef_subj, 1), J_subj, 4);
    matrix[J_subj, 4] u_subj = d_subj * gain_subj + z_subj;
    matrix[J_subj, 4] v_subj = u_subj * Minv_subj;
    b_subj = v_subj * (basis_subj * Lambda_subj)';

    // Widen item along what it shares with the fixed effects
    matrix[S + 1, S + 1] root_item = cholesky_decompose(cross_item + prior_cross);
    matrix[4, 4] Minv_item = mdivide_left_tri_low(cholesky_decompose(add_diag(tcrossprod(U_item'),
        1)), identity_matrix(4));
    matrix[4, 4] gain_item = U_item * Minv_item';
    vector[S] shared_item = (D_item' * to_vector(z_item * gain_item'))[1:S];
    vector[S] coef_item = mdivide_right_tri_low(root_item[S + 1, 1:S]
        - mdivide_left_tri_low((root_item + unswept_item)[1:S, 1:S], shared_item)',
        root_item[1:S, 1:S])';

    // Effects of item, a row per level
    matrix[J_item, 4] d_item = to_matrix(D_item * append_row(-coef_item, 1), J_item, 4);
    matrix[J_item, 4] u_item = d_item * gain_item + z_item;
    matrix[J_item, 4] v_item = u_item * Minv_item;
    b_item = v_item * (basis_item * Lambda_item)';

    // Fixed effects, given the group effects
    beta = centre + spread * raw_beta - pull_subj * to_vector(b_subj)
        - pull_item * to_vector(b_item);

    // Of the map from the sampled variables
    log_jacobian = -logdet_subj - logdet_item - sum(log(head(diagonal(root_subj), S)))
        - sum(log(head(diagonal(root_item), S)));

    // The standard effects' normal prior
    effects_lp = -0.5 * (dot_self(to_vector(v_subj)) + dot_self(to_vector(v_item)));
  }
}

model {
  // Priors
  sd_subj_ortho ~ student_t(3, 0, 2.5);
  target += sum(log1p_exp(free_subj) / bend_subj + log_inv_logit(free_subj));
  L_subj_ortho ~ lkj_corr_cholesky(2);
  sd_item_ortho ~ student_t(3, 0, 2.5);
  target += sum(log1p_exp(free_item) / bend_item + log_inv_logit(free_item));
  L_item_ortho ~ lkj_corr_cholesky(2);
  prior_rows * beta ~ normal(prior_centre, 2.5);
  target += effects_lp + log_jacobian;

  // Likelihood
  vector[N] eta = X * beta;
  eta += b_subj[level_subj, 1] + Z_subj[:, 2] .* b_subj[level_subj, 2]
      + Z_subj[:, 3] .* b_subj[level_subj, 3] + Z_subj[:, 4] .* b_subj[level_subj, 4];
  eta += b_item[level_item, 1] + Z_item[:, 2] .* b_item[level_item, 2]
      + Z_item[:, 3] .* b_item[level_item, 3] + Z_item[:, 4] .* b_item[level_item, 4];
  y ~ bernoulli_logit(eta);
}

generated quantities {
  matrix[4, 4] Sigma_subj = tcrossprod(basis_subj * Lambda_subj);
  vector[4] sd_subj = sqrt(diagonal(Sigma_subj));
  matrix[4, 4] cor_subj = quad_form_diag(Sigma_subj, inv(sd_subj));
  matrix[4, 4] Sigma_item = tcrossprod(basis_item * Lambda_item);
  vector[4] sd_item = sqrt(diagonal(Sigma_item));
  matrix[4, 4] cor_item = quad_form_diag(Sigma_item, inv(sd_item));
}
