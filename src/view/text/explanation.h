#pragma once

#include <string>
#include <vector>

#include "diagnose/resolve/summarize.h"
#include "view/text/page.h"
#include "view/text/table.h"

// A diagnosis in words. Text, Markdown and HTML only lay these out, so all three say the same.
namespace gpuwhy::view {

struct Statement {
  Cell headline;
  // In the diagnosis. Null for a GPU's plain state, which has no grade and no worth.
  const Finding* finding = nullptr;
  std::string grade;  // "warning, high confidence"
  std::string why;
  Rows where;
  std::vector<std::string> advice;
  std::string worth;
  std::string subject;            // "GPU 3: ", as the headline has it; empty where there is only one
  std::vector<std::string> also;  // the statements that with_alike_folded() has put under this one
};

struct Explanation {
  std::vector<std::string> heading;  // the GPUs, the process and the time
  Table ranking;                     // of a fleet's losses, which comes first
  std::vector<Statement> verdicts;   // in the order to read them
  std::vector<std::string> notes;
};

Explanation explanation_of(const diagnose::Diagnosis& diagnosis, const SourceInfo& source);

}  // namespace gpuwhy::view
