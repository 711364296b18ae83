// log Phi(x) without the term -x^2 / 2 of its left tail. Below -10,000 the rest is -log(-x) plus
// a constant, to eight digits.
vector log_scaled_Phi(vector x) {
  vector[rows(x)] near = fmax(x, -1e4);
  return log_Phi(near) + 0.5 * square(fmin(near, 0)) - log(fmax(x / -1e4, 1));
}
