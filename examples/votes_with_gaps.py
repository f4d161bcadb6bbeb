"""Fit a table of votes with missing cells, draw its labelled couplings, and fill the gaps."""

import argparse

import boltzmann as bz

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", help="such as the UCI house-votes-84 table, with a header row")
parser.add_argument("--drop", nargs="*", default=["Class"])
arguments = parser.parse_args()

votes = bz.read_table(arguments.table, drop=arguments.drop)
model = bz.train(bz.FullBM(votes.shape[1]), votes, seed=0).model
bz.plot.weights(model, cluster=True).figure.savefig("votes_couplings.png")

filled = bz.impute(model, votes, seed=0)
print("Probability of a yes in the first gaps:")
print(filled.where(votes.isna()).stack().dropna().head(10).round(2))
