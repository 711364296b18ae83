// An sd from an unbounded number. Stan's own map, exp, would give an sd near zero a long tail.
// This one is close to linear between the smallest and the largest likely values.
real to_sd(real u, data real scale, data real width) {
  return scale * expm1(log1p_exp(u) / width);
}
