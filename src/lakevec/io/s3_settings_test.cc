#include "lakevec/io/s3_settings.h"

#include <gtest/gtest.h>

#include "lakevec/base/error.h"

namespace lakevec {
namespace {

// The URLs are those that botocore resolves. Nothing is sent to them.
TEST(AwsEndpointTest, IsInThePartitionOfTheRegion) {
  EXPECT_EQ(AwsEndpoint("sts", "eu-west-1"), "https://sts.eu-west-1.amazonaws.com");
  EXPECT_EQ(AwsEndpoint("sts", "us-gov-west-1"), "https://sts.us-gov-west-1.amazonaws.com");
  EXPECT_EQ(AwsEndpoint("sts", "cn-north-1"), "https://sts.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(AwsEndpoint("sts", "eusc-de-east-1"), "https://sts.eusc-de-east-1.amazonaws.eu");
  EXPECT_EQ(AwsEndpoint("sts", "us-iso-east-1"), "https://sts.us-iso-east-1.c2s.ic.gov");
  EXPECT_EQ(AwsEndpoint("sts", "us-isob-east-1"), "https://sts.us-isob-east-1.sc2s.sgov.gov");
  EXPECT_EQ(AwsEndpoint("sts", "us-isof-south-1"), "https://sts.us-isof-south-1.csp.hci.ic.gov");
  EXPECT_EQ(AwsEndpoint("s3", "eu-isoe-west-1"), "https://s3.eu-isoe-west-1.cloud.adc-e.uk");
}

TEST(AwsEndpointTest, RefusesARegionThatIsNoName) {
  for (const char* region : {"", "eu west", "a.b/"})
    EXPECT_THROW(AwsEndpoint("sts", region), Error);
}

}  // namespace
}  // namespace lakevec
