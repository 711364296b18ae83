// The log odds that a gamma variable of rate 1 is at most x. Far above the mean, where Stan's own
// functions lose their gradient, a continued fraction (DLMF 8.9.2) is exact to rounding.
vector gamma_log_odds(vector x, vector shape) {
  vector[rows(x)] edge = shape + 3 * sqrt(shape) + 4;
  vector[rows(x)] is_far = ceil(fmin(fmax(x - edge, 0), 1));
  vector[rows(x)] near = fmin(x, edge);
  vector[rows(x)] far = fmax(x, edge);
  vector[rows(x)] fraction = far - shape + 49;
  for (k in 1:24) {
    fraction = far - shape + (49 - 2 * k) + (25 - k) * (shape - (25 - k)) ./ fraction;
  }
  vector[rows(x)] above = shape .* log(far) - far - lgamma(shape) - log(fraction);
  vector[rows(x)] below;
  for (i in 1:rows(x)) {
    below[i] = gamma_lcdf(near[i] | shape[i], 1);
  }
  return is_far .* (log1m_exp(above) - above) + (1 - is_far) .* (below - log1m_exp(below));
}
