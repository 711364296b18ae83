// The log probability that a standard Student variable is at most t, element by element.
vector student_log_tail(vector t, vector nu) {
  vector[rows(t)] tail;
  for (i in 1:rows(t)) {
    tail[i] = student_t_lcdf(t[i] | nu[i], 0, 1);
  }
  return tail;
}
