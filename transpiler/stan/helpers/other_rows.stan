// The rows in which x is not 0.
array[] int other_rows(vector x) {
  array[rows(x)] int found;
  int last = 0;
  for (n in 1:rows(x)) {
    if (x[n] != 0) {
      last += 1;
      found[last] = n;
    }
  }
  return found[1:last];
}
