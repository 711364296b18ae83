// The cross-product of [X, y] once a factor's effects are integrated out. Each level adds
// D'(I + UU')^-1 D to what lies within the levels, which is linear in the inverses' entries.
matrix remaining_cross(data matrix within, data matrix terms, vector inverse,
    data array[] int triangle) {
  return within + to_matrix((terms * inverse)[triangle], rows(within), rows(within));
}
