#pragma once

#include "diagnose/window/run.h"
#include "view/report/history.h"
#include "view/text/table.h"

// The tables that only a report has room for.
namespace gpuwhy::view {

Table process_table(const History& history, const diagnose::Run& run);
Table hardware_table(const diagnose::Run& run);

}  // namespace gpuwhy::view
