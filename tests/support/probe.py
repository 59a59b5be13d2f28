"""A real classifier that also keeps a diary of its fits, and can be slow or misbehave on request."""

import os
import time
from pathlib import Path

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import BernoulliNB
from threadpoolctl import threadpool_info


class Probe(ClassifierMixin, BaseEstimator):
    def __init__(self, alpha=1.0, diary="", seconds=0.0):
        self.alpha = alpha
        self.diary = diary
        self.seconds = seconds

    def fit(self, X, y):
        diary = Path(self.diary)
        with open(diary, "a") as lines:
            threads = max(pool["num_threads"] for pool in threadpool_info())
            lines.write(f"{self.alpha} {len(y)} {os.getpid()} {threads}\n")
        if diary.with_name(f"fail-{self.alpha}").exists():
            raise ArithmeticError("asked to <b>fail</b>")
        if diary.with_name(f"die-{self.alpha}").exists():
            os._exit(1)
        while diary.with_name(f"hold-{self.alpha}").exists():
            time.sleep(0.05)
        time.sleep(self.seconds)
        self.inner_ = BernoulliNB(alpha=self.alpha).fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)
