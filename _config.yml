# Build with `make book` or `capsnb book`. They run the chapters with papermill, and then build with these settings.
title: Evaluating capsule networks
author: the capsnb contributors
only_build_toc_files: true
exclude_patterns: [".*", _build, capsnb-lab, capsnb-report]

execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

sphinx:
  config:
    # Jupyter Book's own list, without Thebe, whose script raises an error on every page
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx.ext.autodoc
      - sphinx.ext.mathjax
      - sphinx.ext.napoleon
      - sphinxcontrib.bibtex
      - capsnb.reporting.sphinx.glossary
      - capsnb.reporting.sphinx.maths
      - capsnb.reporting.sphinx.methods
    autodoc_member_order: bysource
    autodoc_mock_imports: [keras, torch] # which are slow to import, and add nothing to the pages
    bibtex_bibfiles: [book/references.bib]
    bibtex_reference_style: author_year
    default_role: literal
    html_context: { default_mode: auto }
    html_copy_source: false
    html_show_copyright: false
    html_show_search_summary: false # a page on disk may not fetch the others
    html_theme_options:
      footer_content_items: []
      home_page_in_toc: true
      navbar_persistent: []
      use_download_button: false
      use_fullscreen_button: false
    myst_heading_anchors: 3
    nb_code_prompt_hide: Hide the code
    nb_code_prompt_show: Show the code
    nb_merge_streams: true
    nb_render_markdown_format: myst
