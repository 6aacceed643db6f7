format: jb-book
root: book/index
parts:
  - caption: Start
    chapters:
      - file: book/route
      - file: book/capsules
      - file: book/data
      - file: book/copies
  - caption: How good is it?
    chapters:
      - file: book/confusion
      - file: book/learning
      - file: book/roc
      - file: book/calibration
      - file: book/comparison
  - caption: Can it be used?
    chapters:
      - file: book/subgroups
      - file: book/operating
      - file: book/mending
      - file: book/mistakes
      - file: book/corruption
      - file: book/unknown
      - file: book/several
  - caption: Inside the network
    chapters:
      - file: book/insides
      - file: book/routing
      - file: book/ablation
      - file: book/reconstruction
      - file: book/clusters
      - file: book/saliency
      - file: book/size
      - file: book/build
  - caption: Biased data
    chapters:
      - file: book/transformations
      - file: book/sparse
      - file: book/imbalance
  - caption: Do capsules earn their keep?
    chapters:
      - file: book/poses
      - file: book/few
      - file: book/adversarial
  - caption: Verdicts
    chapters:
      - file: book/claims
      - file: book/reports
      - file: book/field
  - caption: Take away
    chapters:
      - file: book/flaws
      - file: book/methods
      - file: book/checklist
      - file: book/glossary
      - file: book/bibliography
  - caption: Reference
    chapters:
      - file: book/reference/install
      - file: book/reference/own
      - file: book/reference/paper
      - file: book/reference/images
      - file: book/reference/scores
      - file: book/reference/columns
      - file: book/reference/checks
      - file: book/reference/commands
      - file: book/reference/networks
      - file: book/reference/api
      - file: book/reference/statistics
      - file: book/reference/files
      - file: book/reference/study
      - file: book/reference/cluster
      - file: book/reference/speed
      - file: book/reference/limits
      - file: book/reference/contributing
