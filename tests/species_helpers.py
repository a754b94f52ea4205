import pandas as pd


def lists(results):
    return [set(names.dropna()) for _, names in results.groupby("photo", sort=False)["species"]]


def truth_of(plots):
    return [set(cell.split(";")) - {""} for cell in pd.read_csv(plots, keep_default_na=False)["species"]]
