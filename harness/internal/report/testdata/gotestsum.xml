<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="3" errors="1" time="0.014279">
	<testsuite tests="0" failures="0" time="0.000000" name="" timestamp="0001-01-01T00:00:00Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
	</testsuite>
	<testsuite tests="0" failures="0" time="0.000000" name="example.com/jobs/broken" timestamp="2026-12-25T10:16:09Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">FAIL&#x9;example.com/jobs/broken [build failed]&#xA;</failure>
		</testcase>
	</testsuite>
	<testsuite tests="4" failures="2" skipped="1" time="0.014000" name="example.com/jobs/plain" timestamp="2026-12-25T10:16:09Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/jobs/plain" name="TestTrains/two_workers" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTrains/two_workers&#xA;    jobs_test.go:7: loss did not fall&#xA;--- FAIL: TestTrains/two_workers (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/jobs/plain" name="TestTrains" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTrains&#xA;--- FAIL: TestTrains (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/jobs/plain" name="TestGPU" time="0.000000">
			<skipped message="=== RUN   TestGPU&#xA;    jobs_test.go:9: needs a GPU&#xA;--- SKIP: TestGPU (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/jobs/plain" name="TestTrains/one_worker" time="0.000000"></testcase>
	</testsuite>
</testsuites>