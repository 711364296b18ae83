// The Cholesky factor of an autoregression's correlation matrix, given that column a and column
// a + 1 have the correlation rho[a].
matrix ar1_factor(vector rho) {
  matrix[rows(rho) + 1, rows(rho) + 1] L = rep_matrix(0, rows(rho) + 1, rows(rho) + 1);
  L[1, 1] = 1;
  for (a in 1:rows(rho)) {
    L[a + 1] = rho[a] * L[a];
    L[a + 1, a + 1] = sqrt(1 - square(rho[a]));
  }
  return L;
}
