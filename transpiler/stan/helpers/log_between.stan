// The log probability of each interval, from the log probabilities below and above its ends.
// F(b) - F(a) is F(b) S(a) - F(a) S(b), and that cancels in neither tail.
vector log_between(vector below_a, vector above_a, vector below_b, vector above_b) {
  return below_b + above_a + log1m_exp(below_a + above_b - below_b - above_a);
}
