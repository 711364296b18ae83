// The log odds that a beta variable is at most inv_logit(z). Above the mean the variable is
// mirrored, because there Stan's function loses its precision, and its gradient is slow and wrong.
vector beta_log_odds(vector z, vector a, vector b) {
  vector[rows(z)] is_high = ceil(fmin(fmax(z - log((a + 1) ./ (b + 1)), 0), 1));
  vector[rows(z)] side = 1 - 2 * is_high;
  vector[rows(z)] x = inv_logit(side .* z);
  vector[rows(z)] first = is_high .* b + (1 - is_high) .* a;
  vector[rows(z)] second = is_high .* a + (1 - is_high) .* b;
  vector[rows(z)] tail;
  for (i in 1:rows(z)) {
    tail[i] = beta_lcdf(x[i] | first[i], second[i]);
  }
  return side .* (tail - log1m_exp(tail));
}
