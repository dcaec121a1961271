// Comes first in the file, so that it runs wherever the file was cut.
addEventListener("DOMContentLoaded", () => {
  if (document.getElementById("whole")) return;
  document.body.style.padding = "2em";
  document.body.dataset.state = "broken";
  document.body.textContent =
    "This report can't be shown: its file was cut short. Copy it again, or write it again with " +
    "tracer report --format html.";
});
