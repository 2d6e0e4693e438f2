<?xml version="1.0" encoding="UTF-8"?>
  <testsuites tests="7" disabled="2" errors="0" failures="2" time="0.000881172">
      <testsuite name="Jobs" package="/src/gk" tests="7" disabled="1" skipped="1" errors="0" failures="2" time="0.000881172" timestamp="2026-12-25T10:15:45">
          <properties>
              <property name="SuiteSucceeded" value="false"></property>
              <property name="SuiteHasProgrammaticFocus" value="false"></property>
              <property name="SpecialSuiteFailureReason" value=""></property>
              <property name="SuiteLabels" value="[]"></property>
              <property name="SuiteSemVerConstraints" value="[]"></property>
              <property name="SuiteComponentSemVerConstraints" value="[]"></property>
              <property name="RandomSeed" value="1798193745"></property>
              <property name="RandomizeAllSpecs" value="false"></property>
              <property name="LabelFilter" value=""></property>
              <property name="SemVerFilter" value=""></property>
              <property name="FocusStrings" value=""></property>
              <property name="SkipStrings" value=""></property>
              <property name="FocusFiles" value=""></property>
              <property name="SkipFiles" value=""></property>
              <property name="FailOnPending" value="false"></property>
              <property name="FailOnEmpty" value="false"></property>
              <property name="FailFast" value="false"></property>
              <property name="FlakeAttempts" value="0"></property>
              <property name="DryRun" value="false"></property>
              <property name="ParallelTotal" value="1"></property>
              <property name="OutputInterceptorMode" value=""></property>
          </properties>
          <testcase name="[BeforeSuite]" classname="Jobs" status="passed" time="0.000135193">
              <system-err>&gt; Enter [BeforeSuite] TOP-LEVEL - example.com/jobs/gk/jobs_test.go:11 @ 12/25/26 10:15:45.012&#xA;&lt; Exit [BeforeSuite] TOP-LEVEL - example.com/jobs/gk/jobs_test.go:11 @ 12/25/26 10:15:45.012 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] a job trains [slow]" classname="Jobs" status="passed" time="1.6285e-05">
              <system-err>&gt; Enter [It] trains - example.com/jobs/gk/jobs_test.go:14 @ 12/25/26 10:15:45.012&#xA;&lt; Exit [It] trains - example.com/jobs/gk/jobs_test.go:14 @ 12/25/26 10:15:45.012 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] a job resumes" classname="Jobs" status="failed" time="0.000203175">
              <failure message="still suspended" type="failed">[FAILED] still suspended&#xA;In [It] at: example.com/jobs/gk/jobs_test.go:15 @ 12/25/26 10:15:45.012&#xA;</failure>
              <system-err>&gt; Enter [It] resumes - example.com/jobs/gk/jobs_test.go:15 @ 12/25/26 10:15:45.012&#xA;[FAILED] still suspended&#xA;In [It] at: example.com/jobs/gk/jobs_test.go:15 @ 12/25/26 10:15:45.012&#xA;&lt; Exit [It] resumes - example.com/jobs/gk/jobs_test.go:15 @ 12/25/26 10:15:45.012 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] a job uses a GPU" classname="Jobs" status="skipped" time="6.7351e-05">
              <skipped message="skipped - needs a GPU"></skipped>
              <system-err>&gt; Enter [It] uses a GPU - example.com/jobs/gk/jobs_test.go:16 @ 12/25/26 10:15:45.012&#xA;[SKIPPED] needs a GPU&#xA;In [It] at: example.com/jobs/gk/jobs_test.go:16 @ 12/25/26 10:15:45.012&#xA;&lt; Exit [It] uses a GPU - example.com/jobs/gk/jobs_test.go:16 @ 12/25/26 10:15:45.012 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] a job scales" classname="Jobs" status="pending" time="0">
              <skipped message="pending"></skipped>
          </testcase>
          <testcase name="[AfterSuite]" classname="Jobs" status="failed" time="6.029e-05">
              <failure message="cluster is gone" type="failed">[FAILED] cluster is gone&#xA;In [AfterSuite] at: example.com/jobs/gk/jobs_test.go:12 @ 12/25/26 10:15:45.012&#xA;</failure>
              <system-err>&gt; Enter [AfterSuite] TOP-LEVEL - example.com/jobs/gk/jobs_test.go:12 @ 12/25/26 10:15:45.012&#xA;[FAILED] cluster is gone&#xA;In [AfterSuite] at: example.com/jobs/gk/jobs_test.go:12 @ 12/25/26 10:15:45.012&#xA;&lt; Exit [AfterSuite] TOP-LEVEL - example.com/jobs/gk/jobs_test.go:12 @ 12/25/26 10:15:45.012 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[DeferCleanup (Suite)]" classname="Jobs" status="passed" time="2.1202e-05">
              <system-err>&gt; Enter [DeferCleanup (Suite)] TOP-LEVEL - example.com/jobs/gk/jobs_test.go:11 @ 12/25/26 10:15:45.012&#xA;&lt; Exit [DeferCleanup (Suite)] TOP-LEVEL - example.com/jobs/gk/jobs_test.go:11 @ 12/25/26 10:15:45.012 (0s)&#xA;</system-err>
          </testcase>
      </testsuite>
  </testsuites>