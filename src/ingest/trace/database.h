#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuwhy::ingest::trace {

// Someone else's SQLite file, only to be read. Nothing that it defines, such as a view, is ever run.
class Database {
 public:
  // In the order in which the columns were asked for. NULL, and a column that the table lacks, are 0 or empty.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    bool has(int column) const;
    int64_t operator[](int column) const;
    std::string_view text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // These fail with SQLite's reason alone.
  static Result<Database> open_file(const std::string& path);
  static Result<Database> open_bytes(std::string_view bytes);  // which must outlive it

  bool has_table(const char* table) const;

  // A table that is absent has no rows. One that is damaged fails, after the rows that could be read.
  Result<> read(const char* table, std::initializer_list<const char*> columns,
                const std::function<void(const Row&)>& take) const;

 private:
  using Handle = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

  explicit Database(Handle handle) : handle_(std::move(handle)) {}
  static Result<Database> open(const std::string& uri, std::string_view bytes);

  Handle handle_;
};

}  // namespace gpuwhy::ingest::trace
