"""Train an RBM on MNIST (LeCun, Cortes and Burges), draw its filters, and in-paint test digits."""

import argparse

import numpy as np
import pooch

import boltzmann as bz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--hidden", type=int, default=200)
parser.add_argument("--epochs", type=float, default=20)
parser.add_argument(
    "--url", default="https://storage.googleapis.com/tensorflow/tf-keras-datasets/mnist.npz"
)
parser.add_argument(
    "--sha256", default="731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"
)
parser.add_argument(
    "--cache", default=pooch.os_cache("boltzmann"), help="where the 11 MB file is kept"
)
arguments = parser.parse_args()

mnist = np.load(pooch.retrieve(arguments.url, arguments.sha256, path=arguments.cache))
train, test = (mnist[part].reshape(-1, 784) / np.float32(255) for part in ("x_train", "x_test"))

untrained = bz.RBM(784, arguments.hidden)
rbm = bz.train(untrained, train, grey_levels=True, epochs=arguments.epochs, seed=0).model
bz.plot.weights(rbm).figure.savefig("mnist_filters.png")

whole = test[:10] > 0.5
top_only = np.where(np.arange(784) < 392, whole, np.nan)
bz.plot.inpainting(rbm, top_only, whole).figure.savefig("mnist_inpainting.png")
print("Wrote mnist_filters.png and mnist_inpainting.png")
