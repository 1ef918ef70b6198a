from scripts.references import PAGES, current

for page in PAGES:
    page.write_text(current(page), encoding="utf-8")
