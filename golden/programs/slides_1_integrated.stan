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
// This is the integrated form. The effects are normal, so they are integrated out exactly and drawn
// afterwards.
//
// To eliminate effects, the program reads weighted sums in place of rows. In those:
//   X has orthogonal columns, and y is the response less a rough fit.
//   A QR decomposition in each level gives Z = QR.
//   A level's effects are b = Lambda * v, with standard effects v ~ normal(0, 1).
//   U is R * Lambda / sigma.

functions {
  // An sd from an unbounded number. Stan's own map, exp, would give an sd near zero a long tail.
  // This one is close to linear between the smallest and the largest likely values.
  real to_sd(real u, data real scale, data real width) {
    return scale * expm1(log1p_exp(u) / width);
  }

  // The log Jacobian of to_sd, up to a constant.
  real log_slope_of_sd(real u, data real width) {
    return log1p_exp(u) / width + log_inv_logit(u);
  }

  // Factorises I + UU' as VV' in each level of schid. The result holds the sum of the log
  // determinants of V, then the lower triangles of the inverses of VV'.
  vector eliminate_schid(real relative_schid, data real R_schid, int J_schid) {
    real U = R_schid * relative_schid;
    real V = sqrt(1 + square(U));
    real W = inv(V);
    return append_row(J_schid * log(V), [square(W)]');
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
  vector effects_schid(real relative_schid, vector to_residual, vector above_schid, vector z_schid,
      data real R_schid, data matrix D_schid, data array[,] vector outer_schid, real sigma,
      int J_schid) {
    real U = R_schid * relative_schid;
    real M = sqrt(1 + square(U));
    vector[J_schid] d = D_schid * to_residual;
    vector[J_schid] rest = d - outer_schid[1, 1] .* above_schid;
    vector[J_schid] u = U * rest / M;
    return (u + sigma * z_schid) / M;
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
  real map_scale_schid;       // The scale that to_sd takes for (1 | schid).
  real map_width_schid;       // The width that to_sd takes for (1 | schid).
  real R_schid;               // R'R is Z'Z in every level of schid.
  int<lower=1> J_schid;       // The number of levels of schid.
  // The cross-product of what a regression in each schid leaves of [X, y].
  matrix[P + 1, P + 1] within_schid;
  // Each column is what one element of inverse_schid adds to the cross-product.
  matrix[T, 1] terms_schid;
  int<lower=1> J_distid;      // The number of levels of distid.
  array[J_schid] int<lower=1, upper=J_distid> parent_schid;  // Each schid's distid.
  matrix[J_schid, P + 1] D_schid;  // Q'[X, y] in each level of schid.
  // Q'Z in each level of schid, for the factors that it lies in.
  array[1, 1] vector[J_schid] outer_schid;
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
  real<lower=0> sigma;    // The residual sd.
  real unbounded_schid;   // to_sd turns this into the sd of (1 | schid).
  real unbounded_distid;  // to_sd turns this into the sd of (1 | distid).
}

transformed parameters {
  // The effects of (1 | schid) vary this much between levels.
  real sd_schid = to_sd(unbounded_schid, map_scale_schid, map_width_schid);

  // The effects of (1 | distid) vary this much between levels.
  real sd_distid = to_sd(unbounded_distid, map_scale_distid, map_width_distid);
}

model {
  // These are the priors.
  sigma ~ student_t(3, 0, residual_scale);
  sd_schid ~ student_t(3, 0, response_scale);
  sd_distid ~ student_t(3, 0, response_scale);

  // These are the log Jacobians of the changes of variables.
  target += log_slope_of_sd(unbounded_schid, map_width_schid);
  target += log_slope_of_sd(unbounded_distid, map_width_distid);

  // The elimination takes each Lambda in units of sigma.
  real relative_schid = sd_schid / sigma;
  real relative_distid = sd_distid / sigma;

  // Eliminate the effects of schid.
  vector[2] found_schid = eliminate_schid(relative_schid, R_schid, J_schid);
  real logdet_schid = found_schid[1];
  vector[1] inverse_schid = found_schid[2:];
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
  // The block below draws these.
  vector[P] beta;
  vector[J_schid * draw_effects] b_schid;
  vector[J_distid * draw_effects] b_distid;

  {
    // The elimination takes each Lambda in units of sigma.
    real relative_schid = sd_schid / sigma;
    real relative_distid = sd_distid / sigma;

    // Eliminate the effects of schid.
    vector[2] found_schid = eliminate_schid(relative_schid, R_schid, J_schid);
    vector[1] inverse_schid = found_schid[2:];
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
      vector[J_schid] z_schid = to_vector(normal_rng(zeros_vector(J_schid), 1));
      vector[J_distid] z_distid = to_vector(normal_rng(zeros_vector(J_distid), 1));

      // Each distid's effects are their conditional mean plus z on their conditional scale.
      vector[J_distid] v_distid = effects_distid(G_distid, to_residual, z_distid, M_distid, sigma,
          J_distid);
      b_distid = relative_distid * v_distid;

      // Each schid's effects are their conditional mean plus z on their conditional scale.
      vector[J_schid] above_schid = (relative_distid * v_distid)[parent_schid];
      vector[J_schid] v_schid = effects_schid(relative_schid, to_residual, above_schid, z_schid,
          R_schid, D_schid, outer_schid, sigma, J_schid);
      b_schid = relative_schid * v_schid;
    }
  }
}
