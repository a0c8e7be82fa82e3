#include <gtest/gtest.h>

#include <fstream>

#include "collect/redfish/access.h"
#include "os/environment.h"

// None of this opens a connection.
namespace gpuwhy::collect::redfish {
namespace {

TEST(BmcAccess, AnOriginIsAllThatAUrlMayHold) {
  EXPECT_EQ(origin_of("BMC.example").value(), "https://bmc.example");
  EXPECT_EQ(origin_of("http://[::1]:8000/redfish/v1/").value(), "http://[::1]:8000");
  for (const char* wrong : {"", "ftp://bmc", "https://", "a:b@bmc", "root:secret", "https://bmc/?password=x", "bmc#x"})
    EXPECT_FALSE(origin_of(wrong)) << wrong;
}

TEST(BmcAccess, APasswordGoesInTheClearOnlyToLoopbackOrWhenAllowed) {
  const os::TemporaryFile login("login");
  std::ofstream(login.path()) << "monitor:a:b \r\n";
  const auto access = [&](const char* url, bool allow_http = false) {
    return access_for({.url = url, .credentials_file = login.path(), .allow_http = allow_http});
  };
  for (const char* url :
       {"http://bmc.invalid", "http://127.0.0.1.invalid", "http://localhost.invalid", "http://[::2]"}) {
    EXPECT_FALSE(access(url)) << url;
    EXPECT_TRUE(access(url, true)) << url;
  }
  for (const char* url : {"https://bmc.invalid", "http://127.0.0.1:80", "http://localhost", "http://[::1]:80"})
    EXPECT_EQ(access(url).value().credentials.password, "a:b ") << url;
}

TEST(BmcAccess, ALinkLeadsOnlyIntoTheSameTree) {
  const auto path = [](const char* link) { return path_on("https://bmc", link); };
  EXPECT_EQ(path("/redfish/v1/Chassis/1/Thermal#/Fans/0"), "/redfish/v1/Chassis/1/Thermal");
  EXPECT_EQ(path("https://bmc/redfish/v1/Chassis/Rack 1"), "/redfish/v1/Chassis/Rack%201");
  for (const char* wrong : {"", "https://bmc.invalid/redfish/v1", "https://bmc:444/redfish/v1", "http://bmc/redfish/v1",
                            "//other/redfish/v1", "/redfish/../cgi/reboot", "/redfish/%2E%2E/x", "/redfish/v1\r\nX: y"})
    EXPECT_FALSE(path(wrong)) << wrong;
}

}  // namespace
}  // namespace gpuwhy::collect::redfish
