#include "ingest/trace/database.h"

#include <sqlite3.h>

#include <set>

#include "base/sprint.h"
#include "base/text.h"
#include "os/signals.h"

namespace gpuwhy::ingest::trace {
namespace {

constexpr int kLongestCell = 16 << 20;
// A damaged tree can list one page many times over.
constexpr size_t kMostRows = 100'000'000;

Result<> run(sqlite3* handle, const std::string& query, const std::function<void(const Database::Row&)>& take) {
  sqlite3_stmt* prepared = nullptr;
  int status = sqlite3_prepare_v2(handle, query.c_str(), -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  if (status != SQLITE_OK) return fail("{}", sqlite3_errstr(status));
  for (size_t rows = 0; (status = sqlite3_step(prepared)) == SQLITE_ROW; ++rows) {
    if (rows == kMostRows || os::stop_requested()) return fail("it was not read to its end");
    take(Database::Row(prepared));
  }
  return status == SQLITE_DONE ? Result<>() : fail("{}", sqlite3_errstr(status));
}

}  // namespace

bool Database::Row::has(int column) const { return sqlite3_column_type(statement_, column) != SQLITE_NULL; }

int64_t Database::Row::operator[](int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Database::Row::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Result<Database> Database::open(const std::string& uri, std::string_view bytes) {
  sqlite3* opened = nullptr;
  int status =
      sqlite3_open_v2(uri.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  Handle handle(opened, sqlite3_close);
  if (status == SQLITE_OK && !bytes.empty()) {
    const auto size = static_cast<sqlite3_int64>(bytes.size());
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it is told not to write
    status = sqlite3_deserialize(opened, "main", reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
                                 size, size, SQLITE_DESERIALIZE_READONLY);
  }
  if (status != SQLITE_OK) return fail("{}", sqlite3_errstr(status));
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_drop_modules(opened, nullptr);
  sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, kLongestCell);
  // With this SQLite reads a file that is shorter than its header says. The file itself stays read-only.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  const auto ignore = [](const Row& /*row*/) {};
  return run(opened, "PRAGMA cell_size_check = ON", ignore)
      .and_then([&] { return run(opened, "SELECT 1 FROM sqlite_master LIMIT 1", ignore); })
      .map([&] { return Database(std::move(handle)); });
}

// As immutable, it takes no lock and leaves no journal beside the file.
Result<Database> Database::open_file(const std::string& path) {
  const std::string escaped = replaced(replaced(replaced(path, "%", "%25"), "?", "%3F"), "#", "%23");
  return open(sprint("file:{}{}?immutable=1", path.starts_with('/') ? "//" : "./", escaped), {});
}

Result<Database> Database::open_bytes(std::string_view bytes) { return open(":memory:", bytes); }

bool Database::has_table(const char* table) const {
  return sqlite3_table_column_metadata(handle_.get(), nullptr, table, nullptr, nullptr, nullptr, nullptr, nullptr,
                                       nullptr) == SQLITE_OK;
}

Result<> Database::read(const char* table, std::initializer_list<const char*> columns,
                        const std::function<void(const Row&)>& take) const {
  if (!has_table(table)) return {};
  // This list leaves out the columns that are computed.
  std::set<std::string, std::less<>> present;
  if (auto listed = run(handle_.get(), sprint("PRAGMA table_info({})", table),
                        [&](const Row& row) { present.emplace(row.text(1)); });
      !listed)
    return listed;
  std::vector<std::string> chosen;
  for (const char* column : columns) chosen.push_back(present.contains(column) ? sprint("[{}]", column) : "NULL");
  return run(handle_.get(), sprint("SELECT {} FROM {}", join(chosen, ", "), table), take);
}

}  // namespace gpuwhy::ingest::trace
