"""Whether all of TensorFlow runs on Frit, or only what `frit.tensorflow.function` and `Session` make."""

is_on = False
