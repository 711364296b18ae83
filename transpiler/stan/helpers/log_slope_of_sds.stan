// The log Jacobian of to_sds, up to a constant.
real log_slope_of_sds(vector u, data real width) {
  return sum(log1p_exp(u) / width + log_inv_logit(u));
}
