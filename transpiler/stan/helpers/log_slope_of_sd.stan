// The log Jacobian of to_sd, up to a constant.
real log_slope_of_sd(real u, data real width) {
  return log1p_exp(u) / width + log_inv_logit(u);
}
