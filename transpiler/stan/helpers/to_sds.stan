// Sds from unbounded numbers. Stan's own map, exp, would give an sd near zero a long tail.
// This one is close to linear between the smallest and the largest likely values.
vector to_sds(vector u, data vector scale, data real width) {
  return scale .* expm1(log1p_exp(u) / width);
}
