"""A scikit-learn model on a table. Needs scikit-learn, skl2onnx and pandas."""

import numpy as np
import skl2onnx
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tercet

table, diagnoses = load_breast_cancer(return_X_y=True, as_frame=True)
train, patients, train_diagnoses, _ = train_test_split(table, diagnoses, random_state=0)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(train, train_diagnoses)
exported = skl2onnx.to_onnx(model, train.to_numpy(np.float32)[:1])

with tercet.LocalParties() as parties:
    parties.owner.deploy(exported.SerializeToString(), "cancer")
    session = parties.client().session("cancer")
    labels, probabilities = session.run(None, {"X": patients})

print(f"The first patient's tumour is benign with probability {probabilities[0, 1]:.3f}")
print(f"{(labels == model.predict(patients)).sum()} of {len(labels)} labels equal scikit-learn's")
