import numpy as np


def test_folds_test_every_image_once(open_study):
    study = open_study(folds=2)
    (run,) = study.runs("core")
    assert len(study.jobs()) == 2
    assert run.test.rows.tolist() == list(range(100))
    np.testing.assert_array_equal(run.test.labels, study.data.y)
    assert run.validation is None
