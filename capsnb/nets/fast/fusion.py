"""Have XLA compile a function's element-wise work into one pass over memory."""

import tensorflow as tf

fused = tf.function(jit_compile=True, autograph=False)
