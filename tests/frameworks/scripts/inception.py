"""TF-Slim's Inception v3 under slim.learning.train, with a clone on each of two CPU devices."""

import common
import numpy as np
import tensorflow.compat.v1 as tf
import tf_slim as slim
from tensorflow.python.framework import ops
from tf_slim.nets import inception_v3

ops.Tensor = tf.Tensor  # TF-Slim still looks for it there.

flags = common.arguments(steps=6, batch=8, size=299, width=1.0)
tf.disable_eager_execution()
tf.set_random_seed(1)

random = np.random.default_rng(0)
examples = random.integers(0, 256, (32, flags.size, flags.size, 3), np.uint8), random.integers(0, 10, 32)
dataset = tf.data.Dataset.from_tensor_slices(examples).repeat().shuffle(32)
dataset = dataset.map(lambda image, label: (tf.cast(image, tf.float32) / 127.5 - 1, tf.one_hot(label, 10)))
batches = tf.data.make_one_shot_iterator(dataset.batch(flags.batch, drop_remainder=True).prefetch(2))

optimizer, losses, gradients = tf.train.RMSPropOptimizer(0.01, momentum=0.9, epsilon=1.0), [], []
for clone in range(2):
    with (
        tf.device(f"/cpu:{clone}"),
        tf.name_scope(f"clone_{clone}") as scope,
        tf.variable_scope(tf.get_variable_scope(), reuse=clone > 0),
        slim.arg_scope([slim.model_variable, slim.variable], device="/cpu:0"),
        slim.arg_scope(inception_v3.inception_v3_arg_scope(updates_collections="updates")),
    ):
        images, labels = batches.get_next()
        logits, ends = inception_v3.inception_v3(
            images, 10, depth_multiplier=flags.width, create_aux_logits=flags.size >= 299
        )
        if not clone:
            common.print_flops(logits.graph)
        tf.losses.softmax_cross_entropy(labels, logits, label_smoothing=0.1)
        if "AuxLogits" in ends:
            tf.losses.softmax_cross_entropy(labels, ends["AuxLogits"], weights=0.4)
        losses.append(tf.add_n(tf.losses.get_losses(scope)) / 2)
        losses[-1] += 0 if clone else tf.losses.get_regularization_loss()
        gradients.append(optimizer.compute_gradients(losses[-1]))

loss = tf.add_n(losses)
sums = [(first + second, variable) for (first, variable), (second, _) in zip(*gradients, strict=True)]
update = optimizer.apply_gradients(sums, tf.train.get_or_create_global_step())
with tf.control_dependencies([update, *tf.get_collection("updates", "clone_0")]):
    train_op = tf.identity(loss)
tf.summary.scalar("step", tf.train.get_global_step())
tf.summary.histogram("weights", slim.get_model_variables()[0])

clock = common.Clock()


def train_step(*arguments):
    value, should_stop = slim.learning.train_step(*arguments)
    clock.tick()
    print("loss", value)
    return value, should_stop


config = tf.ConfigProto(device_count={"CPU": 2})
slim.learning.train(train_op, flags.folder, train_step, number_of_steps=flags.steps, session_config=config)
clock.report("step")
