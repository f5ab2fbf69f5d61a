"""Finds clusters: patterns that were rare at a site and then appear in several patients.

It has no database and no clock.

cases         `Case`, and how patients are counted
scan          the statistic, over a dendrogram of the latest isolates
artefacts     what a plate, a day, an instrument or a recalibration would explain
surveillance  `Surveillance`, which follows one species at one site
portrait      what a person is shown of a cluster
"""
