#include "view/report/html.h"

#include "base/text.h"
#include "view/report/assets.h"
#include "view/text/compare_text.h"
#include "view/text/explain_text.h"

namespace gpuwhy::view {
namespace {

constexpr os::Display kPlainText{.width = 100};

// For an element's content, not an attribute.
std::string html_text(const std::string& text) { return replaced(replaced(text, "&", "&amp;"), "<", "&lt;"); }

// With no "<", nothing in a string can end the script element or open a comment in it.
std::string embedded_json(const std::string& json) { return replaced(json, "<", "\\u003c"); }

// `plain` is for previews in mail and chat, which run no scripts.
std::string page(const std::string& title, const std::string& plain, const std::string& document) {
  return sprint(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; {}script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{} · gpuwhy</title>
<style>
{}{}</style>
</head>
<body>
<noscript><pre>{}</pre><p>The charts and tables need JavaScript.</p></noscript>
<main id="report"></main>
<script type="application/json" id="document">{}</script>
<script>
{}</script>
<script type="module">
{}</script>
</body>
</html>
)",
                document.empty() ? "connect-src 'self'; " : "", html_text(title), web_assets::uplot_style(),
                web_assets::style(), html_text(plain), embedded_json(document), web_assets::uplot_script(),
                web_assets::script());
}

}  // namespace

std::string report_page(const ReportedRun& run, std::string_view version) {
  return page(report_name(run), explain_text(run.diagnosis, run.source, kPlainText), report_document(run, version));
}

std::string comparison_page(const diagnose::Comparison& comparison, const std::string& currency,
                            const ReportedRun& before, const ReportedRun& after, std::string_view version) {
  return page(sprint("{} and {}", report_name(before), report_name(after)),
              compare_text(comparison, {before.source, after.source}, currency, kPlainText),
              comparison_document(comparison, currency, before, after, version));
}

std::string live_page() { return page("GPUs", "The same readings are at /metrics and /api/v1/status.", ""); }

bool report_has_charts() { return !web_assets::uplot_script().empty(); }

}  // namespace gpuwhy::view
