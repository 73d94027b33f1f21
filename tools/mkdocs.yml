# build_site.py adds the pages and the menu.
site_name: crowdanom
strict: true  # A broken link fails the build.
plugins: [search, offline]  # The site opens straight from the disk.
extra:
  polyfills: [iframe-worker.js]  # Written by build_site.py. Under this name, the theme fetches none.
theme:
  name: material
  font: false  # Fonts would come from the network.
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
extra_css: [site.css]
markdown_extensions: [md_in_html, tables, pymdownx.highlight, pymdownx.superfences]
validation:
  anchors: warn
  nav:
    omitted_files: ignore
