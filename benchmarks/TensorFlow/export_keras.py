"""Writes a model of keras.applications as TFLite: export_keras.py OUTPUT NAME."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

IMAGE_SHAPE = (224, 224, 3)


def export(name: str) -> bytes:
    keras.utils.set_random_seed(0)  # The same weights, and so the same module, every time.
    model = getattr(keras.applications, name)(
        weights=None,
        input_tensor=keras.Input(IMAGE_SHAPE, batch_size=1),
        classifier_activation=None,
    )
    # With untrained batch normalisation the signal dies out, and any wrong answer would pass for
    # the right one. One batch sets its statistics.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(np.random.RandomState(0).uniform(0, 1, (1, *IMAGE_SHAPE)), training=True)
    return bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(export(sys.argv[2]))
