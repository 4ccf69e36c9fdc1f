package firn;

import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.hadoop.HadoopFileIO;

/** Iceberg serializes all of Hadoop's settings twice for each scan. Most have nothing to do with files. */
public class LeanFileIO extends HadoopFileIO {
    private static final Pattern UNUSED = Pattern.compile("(yarn|mapreduce|hive|datanucleus|javax\\.jdo|ha)\\..*");

    @Override
    public void setConf(Configuration all) {
        Configuration kept = new Configuration(false);
        for (Object each : all) {
            Map.Entry setting = (Map.Entry) each;
            String key = (String) setting.getKey();
            if (!UNUSED.matcher(key).matches()) {
                kept.set(key, (String) setting.getValue());
            }
        }
        super.setConf(kept);
    }
}
