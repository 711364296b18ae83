// The inverse of the Cholesky factor of I + UU'.
matrix whitening(matrix U, int width) {
  matrix[width, width] L = cholesky_decompose(add_diag(tcrossprod(U), 1));
  return mdivide_left_tri_low(L, identity_matrix(width));
}
